#include "cli/backend_flags.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/reading_flags.hpp"
#include "cli/saving.hpp"
#include "cli/signals.hpp"

namespace hf::cli {
namespace {

/// The exit status of a run that ended well, but did not meet its conditions.
constexpr int not_solved = 3;

void add_solve_flags(Flags& flags, SolveOptions& options) {
  flags.section("When to stop");
  flags.value("tolerance", "X", options.tolerance,
              "Stop once the relative residuals on fresh points are this small. Default: from 1e-8 for the "
              "smallest net to 1e-4 for large ones or, if --updates or --seconds is given, 0.");
  flags.value(
      "updates", "N", options.max_updates,
      "Stop after N updates of the weights at the latest. Default: 1000, or with --seconds no limit.");
  flags.value("seconds", "S", options.max_seconds,
              "Stop after S seconds, once the update under way is finished. Default: no limit.");
  flags.section("Net and points");
  flags.value("hidden", "N[,N]", options.hidden,
              "The widths of the hidden layers. Default: three layers of 10 units, which grow as needed.");
  flags.value("activation", "NAME", options.activation,
              "The hidden units: sine, tanh, logistic, softplus, silu, gelu, gaussian or exponential. "
              "Default: sine or tanh, by a short trial.");
  flags.value(
      "points", "N", options.points,
      "The number of points at which the conditions are imposed, beside those of tables. Default: three for "
      "each parameter, or 1024 new ones in each update of a net with over 4096 parameters.");
  flags.value("seed", "N", options.seed,
              "The random seed for the initial weights and the points. Default: {}.");
}

int solve_file(TrainRequest& request, SolveOptions options) {
  Progress progress({.max_updates = options.max_updates, .max_seconds = options.max_seconds}, request.quiet);
  const Equations equations = read_equations(request.data, request.reading, &request.further_inputs);
  check_outputs(request);
  const BackendHandle backend = make_backend(request.backend);
  const std::optional<Model> resumed =
      request.resume ? std::optional(load_model(backend, *request.resume)) : std::nullopt;
  options.resumed = resumed ? &*resumed : nullptr;
  progress.print(fmt::format("equations: {}\ndevice:    {}\n", request.data, backend.description()));

  defer_stop_signals();
  Saver saver(request);
  options.callback = [&](const Update& update, const std::function<Model()>& best_model) {
    progress.show(update);
    if (saver.is_due()) saver.save_checkpoint(best_model());
    return stop_signal() != 0 ? Next::stop : Next::proceed;
  };
  const Solution solution = solve(backend, equations, options);
  progress.print("\n");
  const auto print = [&] {
    print_solution(solution, saver.final_path(), request.json);
    progress.print(saver.last_words());
  };
  try_all({[&] { saver.save_at_end(solution.model); },
           [&] { request.history ? save_history(solution.summary, *request.history) : void(); }, print,
           [&] { request.report ? save_report(solution, equations, *request.report) : void(); }});
  return stop_signal() != 0 ? 128 + stop_signal() : solution.is_solved ? 0 : not_solved;
}

}  // namespace

int solve_command(const Arguments& arguments, const Group& group) {
  survive_failed_writes();
  TrainRequest request;
  SolveOptions options;
  Flags flags("hfopt solve FILE.toml [options]",
              "Trains a neural net to solve the differential equations in a TOML file, and finds any "
              "unknowns in them. The file has the keys fields, periodic and inside, the tables [domain], "
              "[constants] and [unknowns], and a [[condition]] for each equation. It then says how well "
              "each condition holds on fresh points.",
              {{"Solve, save the solution, and draw it.",
                "hfopt solve heat.toml --out heat.safetensors --report heat.html"},
               {"Gain as many digits as a minute allows.", "hfopt solve heat.toml --seconds 60"},
               {"Write the fields and a derivative at some points.",
                "hfopt predict heat.safetensors points.csv --derivative u_x"}});
  flags.section("Output");
  flags.value("out", "MODEL", request.out,
              "Save the solution to this file, at the end and now and then on the way.");
  flags.value(
      "resume", "MODEL", request.resume,
      "Go on with the run that is saved in this file. Give the same flags for the net and the points again.");
  flags.value("checkpoint-seconds", "S", request.checkpoint_seconds,
              "The time between two saves of a run. Default: {}.");
  flags.value("report", "FILE", request.report,
              "Write an HTML page that draws the fields and the residuals.");
  flags.value("history", "FILE", request.history, "Write a CSV file with a row for each update.");
  flags.toggle("json", request.json, true, "Print the result as one JSON object.");
  flags.toggle("quiet", request.quiet, true, "Print no progress.");
  add_solve_flags(flags, options);
  flags.section("Tables of points");
  add_text_flags(flags, request.reading);
  add_backend_flags(flags, request.backend);
  flags.stand_for(options, request.reading);
  const std::optional<Arguments> files = flags.parse(arguments, 1, 1);
  if (!files) return 0;
  if (group.size() > 1) throw InputError("solve runs in one process; start it without mpirun");
  request.data = files->front();
  return solve_file(request, options);
}

}  // namespace hf::cli
