#include <cstdlib>
#include <map>

#include "bench/bench.hpp"
#include "cli/backend_flags.hpp"
#include "cli/solver_flags.hpp"
#include "hf/core/backend/backend_access.hpp"
#include "hf/io/file/output_file.hpp"

namespace hf::bench {

void require_known(std::string_view what, const std::vector<std::string>& given,
                   const std::vector<std::string>& names) {
  for (const std::string& name : given) {
    if (std::ranges::count(names, name) > 0) continue;
    throw InputError(fmt::format("there is no {} '{}'; choose from: {}", what, name, fmt::join(names, ", ")));
  }
}

std::string data_folder(const Settings& settings) {
  const char* variable = std::getenv("HFOPT_DATA");
  if (!settings.data && variable == nullptr)
    throw InputError("name the folder of data sets with --data or HFOPT_DATA");
  return settings.data ? *settings.data : variable;
}

namespace {

void add_run_flags(cli::Flags& flags, Settings& settings) {
  flags.section("Whole runs");
  flags.value("runs", "N", settings.runs,
              "The number of seeds, or of splits of each table. Default: 3 or 20.");
  flags.value("seconds", "S", settings.seconds,
              "The time limit of a run. Default: 60 for autoencoder, 10 for equations, and otherwise 20.");
  flags.value("goals", "X[,X]", settings.goals, "The errors to time. A run ends at the last.");
  flags.value("weight-decay", "X", settings.training.weight_decay,
              "The weight decay of hfopt. Default: the benchmark's own.");
  flags.value("data", "FOLDER", settings.data,
              "The folder with mnist/, tables/ and splits/. Default: HFOPT_DATA.");
  flags.toggle("no-peer", settings.runs_peer, false, "Run hfopt alone.");
  flags.toggle("updates", settings.shows_updates, true, "Print every update.");
  cli::add_solver_flags(flags, settings.training);
}

int run(const cli::Arguments& arguments, cli::Ranks& ranks) {
  Settings settings;
  std::optional<std::string> json_path;
  cli::Flags flags(
      "hfopt-bench runs|autoencoder|surrogate|sine|equations|tables|cg|compare|kernels|read|rows [options]",
      "runs times whole trainings of a small net. autoencoder, surrogate and sine time how soon training "
      "reaches an "
      "error, the first beside Adam, Muon and SOAP, and the second beside dense Levenberg-Marquardt. "
      "equations does so for differential equations, beside dense Gauss-Newton in JAX. tables "
      "scores "
      "default fits beside scikit-learn's. cg and kernels check the shipped code against float64, and then "
      "time one CG "
      "iteration or single kernels. cg times each math that the device has, or the one that --math names. "
      "Under mpirun "
      "it shares each batch. compare does the same, and then times PyTorch and JAX. read times the reading "
      "of tables. "
      "rows trains on a mapped file of 1 to 10 million rows, and gives the time and the peak memory. Peers "
      "run with "
      "python3, or with the interpreter in HFOPT_PYTHON.");
  flags.section("Benchmark");
  flags.value("only", "NAME[,NAME]", settings.only,
              "The workloads to run, or for autoencoder the peers. Default: all.");
  flags.choice("dtype", settings.dtype, {{"f32", DType::f32}, {"f64", DType::f64}},
               "The type of all numbers. Default: f32.");
  flags.value("scale", "N", settings.scale, "Multiplies the batches of cg and compare. Default: {}.");
  flags.value("activation", "NAME", settings.activation,
              "The hidden layers' activation in cg. Default: the workload's own.");
  flags.value("peers", "NAME[,NAME]", settings.peers,
              "The peers of compare: manual, jax, compile or autograd. Default: all.");
  flags.value("peer-script", "FILE", settings.peer_script, "Run this instead of the script in bench/peers.");
  flags.value("json", "FILE", json_path, "Also write the rows to this file.");
  add_run_flags(flags, settings);
  cli::add_backend_flags(flags, settings.backend);
  const std::optional<cli::Arguments> suite = flags.parse(arguments, 1, 1);
  if (!suite) return 0;
  const std::map<std::string, Results (*)(const Settings&)> suites{{"cg", time_cg},
                                                                   {"compare", compare_with_peers},
                                                                   {"kernels", time_kernels},
                                                                   {"read", time_reading},
                                                                   {"rows", time_rows},
                                                                   {"runs", time_runs},
                                                                   {"equations", race_on_equations},
                                                                   {"sine", race_on_sine},
                                                                   {"autoencoder", race_on_autoencoder},
                                                                   {"surrogate", race_on_surrogate},
                                                                   {"tables", score_on_tables}};
  std::vector<std::string> names;
  names.reserve(suites.size());
  for (const auto& each : suites) names.push_back(each.first);
  require_known("benchmark", *suite, names);
  if (settings.runs.value_or(1) < 1)
    throw InputError(fmt::format("--runs must be 1 or more, not {}", *settings.runs));
  if (settings.activation && suite->front() != "cg") throw InputError("--activation is for cg alone");
  require_known("peer", settings.peers, Settings().peers);
  if (settings.scale < 1 || settings.scale > 1000)
    throw InputError(fmt::format("--scale must be from 1 to 1000, not {}", settings.scale));
  settings.has_one_math =
      std::ranges::any_of(arguments, [](const std::string& word) { return word.starts_with("--math"); });
  if (suite->front() == "cg") settings.group = ranks.join();
  if (!ranks.is_first()) json_path.reset();
  if (json_path) {
    require_replaceable(*json_path, "a benchmark's results",
                        [](std::string_view start) { return start.starts_with("[\n {") || start == "[]\n"; });
  }

  const BackendHandle probe = make_backend(settings.backend, settings.group);
  fmt::print("on {}\n", probe.description());
  settings.backend.device = probe.device();
  settings.backend.gpu_index = BackendAccess::backend(probe).info().gpu_index;
  settings.backend.threads = BackendAccess::allowance(probe).host_threads;
  settings.backend.log = {};
  Results results;
  settings.group.together([&] { results = suites.at(suite->front())(settings); });
  if (json_path) write_file(*json_path, results.dump(1) + '\n');
  return 0;
}

}  // namespace
}  // namespace hf::bench

int main(int argc, char** argv) { return hf::cli::run_program("hfopt-bench", argc, argv, hf::bench::run); }
