#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/saving.hpp"
#include "cli/signals.hpp"

namespace hf::cli {
namespace {

Model model_for(const TrainRequest& request, const BackendHandle& backend, const Table& table) {
  const std::optional<std::string>& path = request.resume ? request.resume : request.from;
  return path ? load_model(backend, *path) : Model(backend, table, request.model);
}

/// Only the first rank speaks, tests and writes files.
void settle_rank(TrainRequest& request, const Group& group) {
  request.fit.group = group;
  if (group.size() == 1) return;
  for (const std::filesystem::path& path :
       {std::filesystem::path(request.data), request.reading.labels.value_or("")}) {
    if (path == "-")
      throw InputError("each rank reads the data, so it must be a file, and not standard input");
  }
  request.reading.maps = true;
  if (group.rank() == 0) return;
  request.quiet = true;
  request.backend.log = {};
  for (auto* path : {&request.test, &request.out, &request.report, &request.history}) path->reset();
}

int train(TrainRequest request) {
  const Group& group = request.fit.group;
  Progress progress(request.fit.training, request.quiet);
  request.backend.log = [&, log = request.backend.log](std::string_view message) {
    progress.clear();
    if (log) log(message);
  };
  // Whatever can fail should fail before the training does its work.
  check_outputs(request);
  const Table table = read_table(request.data, request.reading);
  const BackendHandle backend = make_backend(request.backend, group);
  Model model = model_for(request, backend, table);
  const std::optional<Table> test =
      request.test ? std::optional(read_table_for(model, *request.test, request.test_reading)) : std::nullopt;
  if (test) model.evaluate(*test);
  progress.print(fmt::format("data:     {}, {} rows\n{}device:   {}{}\n", request.data, table.rows(),
                             model.describe(), backend.description(),
                             group.size() > 1 ? fmt::format(", on each of {} ranks", group.size()) : ""));

  defer_stop_signals();
  Saver saver(request);
  bool has_moved = false;
  request.fit.training.callback = [&](const Update& update) {
    progress.show(update);
    const bool is_stopped = stop_signal() != 0;
    has_moved = has_moved || update.step_length > 0;
    // A kill may follow the signal before the metrics of a large table are ready.
    if (has_moved && (is_stopped || saver.is_due())) saver.save_checkpoint(model);
    return is_stopped ? Next::stop : Next::proceed;
  };
  const Fit outcome = fit(model, table, request.fit);
  progress.print("\n");
  TrainResult result{backend.device(), table.rows(), model.network().parameter_count(), outcome};
  if (outcome.summary.stop == StopReason::not_finite && outcome.summary.updates == 1) {
    print_result(result, request.json);
    throw Error("the loss overflows at the first weights, so nothing was trained or saved");
  }
  const auto print = [&] {
    result.model_path = saver.final_path();
    print_result(result, request.json);
    std::fflush(stdout);
    progress.print(saver.last_words());
  };
  try_all({[&] { saver.save_at_end(model); },
           [&] { request.history ? save_history(outcome.summary, *request.history) : void(); },
           [&] { result.test = test ? std::optional(model.evaluate(*test)) : std::nullopt; }, print,
           [&] {
             request.report ? save_report(model, outcome, test.value_or(table), *request.report) : void();
           }});
  return stop_signal() == 0 ? 0 : 128 + stop_signal();
}

}  // namespace

int train_command(const Arguments& arguments, const Group& group) {
  survive_failed_writes();
  int status = 0;
  group.together([&] {
    std::optional<TrainRequest> request = parse_train_flags(arguments);
    if (!request) return;
    settle_rank(*request, group);
    status = train(std::move(*request));
  });
  return status;
}

}  // namespace hf::cli
