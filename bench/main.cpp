#include <fstream>

#include "bench/bench.hpp"
#include "cli/backend_flags.hpp"

namespace hf::bench {

void require_known(const Settings& settings, const std::vector<std::string>& names) {
  for (const std::string& name : settings.only) {
    if (std::ranges::count(names, name) > 0) continue;
    throw InputError(fmt::format("there is no workload '{}'; choose from: {}", name, fmt::join(names, ", ")));
  }
}

namespace {

int run(const cli::Arguments& arguments) {
  Settings settings;
  std::optional<std::string> json_path;
  cli::Flags flags("hfopt-bench cg|kernels [options]",
                   "Checks the shipped code against float64, then times one CG iteration or single kernels.\n"
                   "On a GPU in f32, cg times exact math and then tf32, or the mode that --math names.");
  flags.section("Benchmark");
  flags.value("only", "NAME[,NAME]", settings.only, "these workloads (all)");
  flags.choice("dtype", settings.dtype, {{"f32", DType::f32}, {"f64", DType::f64}},
               "the type of all numbers (f32)");
  flags.value("json", "FILE", json_path, "also write the rows to this file");
  cli::add_backend_flags(flags, settings.backend);
  const std::optional<cli::Arguments> suite = flags.parse(arguments, 1, 1);
  if (!suite) return 0;
  if (suite->front() != "cg" && suite->front() != "kernels") {
    throw InputError(fmt::format("there is no benchmark '{}'; choose from: cg, kernels", suite->front()));
  }
  if (json_path) check_can_save(*json_path);

  const BackendHandle probe = make_backend(settings.backend);
  fmt::print("on {}\n", probe.description());
  settings.backend.device = probe.device();
  settings.backend.log = {};
  const Results results = suite->front() == "cg" ? time_cg(settings) : time_kernels(settings);
  if (json_path && !(std::ofstream(*json_path) << results.dump(1) << std::endl))
    throw Error("writing " + *json_path + " failed");
  return 0;
}

}  // namespace
}  // namespace hf::bench

int main(int argc, char** argv) { return hf::cli::run_program("hfopt-bench", argc, argv, hf::bench::run); }
