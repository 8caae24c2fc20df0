#include <filesystem>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/signals.hpp"
#include "cli/train_flags.hpp"

namespace hf::cli {
namespace {

void check_destination(const std::string& out, const TrainRequest& request) {
  for (const std::string& input : {request.data, request.test.value_or("")}) {
    std::error_code ignored;
    if (std::filesystem::equivalent(out, input, ignored)) {
      throw InputError(fmt::format("--out: saving to {} would overwrite the data", out));
    }
  }
  check_can_save(out);
}

int train(TrainRequest request) {
  // Whatever can fail should fail before the training does its work.
  if (request.out) check_destination(*request.out, request);
  const Table table = read_table(request.data, request.reading);
  const BackendHandle backend = make_backend(request.backend);
  Model model(backend, table, request.model);
  const std::optional<Table> test =
      request.test ? std::optional(read_table(*request.test, request.test_reading)) : std::nullopt;
  if (test) model.evaluate(*test);

  if (!request.quiet) {
    fmt::print(stderr, "data:     {}, {} rows\n{}device:   {}\n", request.data, table.rows(),
               model.describe(), backend.description());
  }
  defer_stop_signals();
  Progress progress;
  request.fit.training.callback = [&](const Update& update) {
    if (!request.quiet) progress.print(update);
    return stop_signal() == 0 ? Next::proceed : Next::stop;
  };
  const Fit outcome = fit(model, table, request.fit);
  const bool failed = outcome.summary.stop == StopReason::not_finite && outcome.summary.updates == 1;
  if (request.out && !failed) save(model, *request.out);

  if (!request.quiet) fmt::print(stderr, "\n");
  print_result({backend.device(), table.rows(), model.network().parameter_count(), outcome,
                test ? std::optional(model.evaluate(*test)) : std::nullopt},
               request.json);
  std::fflush(stdout);
  if (failed) throw Error("the loss overflows at the first weights, so nothing was trained or saved");
  if (!request.quiet) {
    fmt::print(stderr, "{}\n",
               request.out ? "Saved the model to " + *request.out : "To keep the model, add --out MODEL.");
  }
  return stop_signal() == 0 ? 0 : 128 + stop_signal();
}

}  // namespace

int train_command(const Arguments& arguments) {
  std::optional<TrainRequest> request = parse_train_flags(arguments);
  return request ? train(std::move(*request)) : 0;
}

}  // namespace hf::cli
