#include <fstream>

#include "bench/bench.hpp"
#include "cli/backend_flags.hpp"

namespace hf::bench {

void require_known(std::string_view what, const std::vector<std::string>& given,
                   const std::vector<std::string>& names) {
  for (const std::string& name : given) {
    if (std::ranges::count(names, name) > 0) continue;
    throw InputError(fmt::format("there is no {} '{}'; choose from: {}", what, name, fmt::join(names, ", ")));
  }
}

namespace {

int run(const cli::Arguments& arguments) {
  Settings settings;
  std::optional<std::string> json_path;
  cli::Flags flags(
      "hfopt-bench cg|compare|kernels [options]",
      "Checks the shipped code against float64, then times one CG iteration or single kernels.\n"
      "cg times each math that the device has, or the one that --math names. compare does the same,\n"
      "and then times PyTorch and JAX with python3, or with the interpreter in HFOPT_PYTHON.");
  flags.section("Benchmark");
  flags.value("only", "NAME[,NAME]", settings.only, "these workloads (all)");
  flags.choice("dtype", settings.dtype, {{"f32", DType::f32}, {"f64", DType::f64}},
               "the type of all numbers (f32)");
  flags.value("scale", "N", settings.scale, "multiplies the batches of cg and compare ({})");
  flags.value("peers", "NAME[,NAME]", settings.peers, "for compare: manual, jax, compile, autograd (all)");
  flags.value("peer-script", "FILE", settings.peer_script, "for compare (bench/peers/cg_iteration.py)");
  flags.value("json", "FILE", json_path, "also write the rows to this file");
  cli::add_backend_flags(flags, settings.backend);
  const std::optional<cli::Arguments> suite = flags.parse(arguments, 1, 1);
  if (!suite) return 0;
  require_known("benchmark", *suite, {"cg", "compare", "kernels"});
  require_known("peer", settings.peers, Settings().peers);
  if (settings.scale < 1 || settings.scale > 1000)
    throw InputError(fmt::format("--scale must be from 1 to 1000, not {}", settings.scale));
  settings.has_one_math =
      std::ranges::any_of(arguments, [](const std::string& word) { return word.starts_with("--math"); });
  if (json_path) check_can_save(*json_path);

  const BackendHandle probe = make_backend(settings.backend);
  fmt::print("on {}\n", probe.description());
  settings.backend.device = probe.device();
  settings.backend.log = {};
  const Results results = suite->front() == "cg"        ? time_cg(settings)
                          : suite->front() == "compare" ? compare_with_peers(settings)
                                                        : time_kernels(settings);
  if (json_path && !(std::ofstream(*json_path) << results.dump(1) << std::endl))
    throw Error("writing " + *json_path + " failed");
  return 0;
}

}  // namespace
}  // namespace hf::bench

int main(int argc, char** argv) { return hf::cli::run_program("hfopt-bench", argc, argv, hf::bench::run); }
