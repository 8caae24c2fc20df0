#include "bench/race.hpp"

#include <cmath>

#include "bench/python.hpp"

namespace hf::bench {
namespace {

/// A row for each goal that is reached, and one without a goal for the end of the run.
void run_hfopt(const Race& race, const Settings& settings, Index seed, Results& rows) {
  Network net = race.make_network(seed);
  double off_the_clock = 0, seconds = 0, error = 0;
  std::size_t reached = 0;
  const auto add_row = [&](const Results& goal, Index updates, Index products) {
    rows.push_back({{"method", "hfopt"},
                    {"seed", seed},
                    {"goal", goal},
                    {"seconds", seconds},
                    {"updates", updates},
                    {"products", products},
                    {"error", error},
                    {"other_error", race.other_error(net)}});
  };
  const auto measure = [&](const Update& update) {
    error = race.error(net);
    if (settings.shows_updates) {
      fmt::print(stderr,
                 "{:5} {:7.3f} s {:6} products  damping {:.1e}  ratio {:5.2f}  step {:.2f}  loss {:.4e}  "
                 "error {:.4g} on a curvature batch of {}\n",
                 update.number, seconds, update.products, update.damping, update.reduction_ratio,
                 update.step_length, update.loss, error, update.curvature_batch);
    }
    for (; reached < race.goals.size() && error <= race.goals[reached]; ++reached)
      add_row(race.goals[reached], update.number, update.products);
  };

  TrainOptions options = settings.training;
  options.seed = seed;
  options.weight_decay = race.weight_decay;
  // Adam and SGD plan their learning rates by the number of updates.
  if (options.method == Method::hessian_free || options.method == Method::classic)
    options.max_updates = 1'000'000;
  options.callback = [&](const Update& update) {
    seconds = update.seconds - off_the_clock;
    off_the_clock += seconds_of([&] { measure(update); });
    return reached == race.goals.size() || seconds >= race.seconds ? Next::stop : Next::proceed;
  };
  const Summary summary = train(net, {race.inputs, race.targets}, options);
  add_row(nullptr, summary.updates, summary.products);
  rows.back()["stop"] = to_string(summary.stop);
}

/// A run that did not reach the goal counts as infinite.
double median_over_runs(const Results& rows, const std::string& method, const Results& goal,
                        const std::string& field, Index runs) {
  std::vector<double> values;
  for (const Results& row : rows) {
    if (row["method"] == method && row["goal"] == goal && row.contains(field)) values.push_back(row[field]);
  }
  values.resize(runs, INFINITY);
  return median(values);
}

void print_medians(const Race& race, const Results& rows, Index runs) {
  std::vector<std::string> methods;
  for (const Results& row : rows) {
    if (std::ranges::count(methods, row["method"].get<std::string>()) == 0) methods.push_back(row["method"]);
  }
  Results goals = race.goals;
  goals.push_back(nullptr);
  fmt::print("medians of {} runs\n{:<10} {:>8} {:>9} {:>8} {:>9} {:>12} {:>12} {:>9}\n", runs, "method",
             "goal", "seconds", "updates", "products", race.error_name, race.other_error_name, "/ hfopt");
  const auto cell = [](double value) {
    return std::isfinite(value) && value > 0 ? fmt::format("{:.4g}", value) : "-";
  };
  for (const std::string& method : methods) {
    for (const Results& goal : goals) {
      const auto of = [&](const std::string& field) {
        return median_over_runs(rows, method, goal, field, runs);
      };
      const double ours = median_over_runs(rows, "hfopt", goal, "seconds", runs);
      const auto count = [&](const std::string& field) {
        return std::isfinite(of(field)) ? fmt::format("{}", of(field)) : "-";
      };
      fmt::print("{:<10} {:>8} {:>9} {:>8} {:>9} {:>12} {:>12} {:>9}\n", method,
                 goal.is_null() ? "end" : cell(goal), cell(of("seconds")), count("updates"),
                 count("products"), cell(of("error")), cell(of("other_error")),
                 cell(goal.is_null() ? 0 : of("seconds") / ours));
    }
  }
}

}  // namespace

Results run_race(Race race, const Settings& settings) {
  if (!settings.goals.empty()) race.goals = settings.goals;
  std::ranges::sort(race.goals, std::greater());
  race.seconds = settings.seconds.value_or(race.seconds);
  race.weight_decay = settings.training.weight_decay.value_or(race.weight_decay);
  const std::optional<PythonScript> peer = settings.runs_peer && !race.peer_script.empty()
                                               ? std::optional(PythonScript(settings, race.peer_script))
                                               : std::nullopt;
  const Index runs = settings.runs.value_or(3);
  Results rows = Results::array();
  for (Index seed = 0; seed < runs; ++seed) run_hfopt(race, settings, seed, rows);
  if (peer) {
    std::vector<std::string> arguments = race.peer_arguments;
    arguments.insert(arguments.end(), {"--runs", std::to_string(runs), "--seconds",
                                       fmt::format("{}", race.seconds), "--goals"});
    for (const double goal : race.goals) arguments.push_back(fmt::format("{}", goal));
    const Results theirs = peer->run(arguments);
    if (theirs.empty()) fmt::print("the peer failed\n");
    rows.insert(rows.end(), theirs.begin(), theirs.end());
  }
  print_medians(race, rows, runs);
  return rows;
}

}  // namespace hf::bench
