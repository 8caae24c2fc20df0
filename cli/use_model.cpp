// The commands that read a model and leave it as it is.

#include <iostream>
#include <sstream>

#include <unistd.h>

#include "cli/backend_flags.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/reading_flags.hpp"

namespace hf::cli {
namespace {

/// Adds the flags that predict and eval share, parses, and calls `use(model, table)`.
template <class Use>
int with_model_and_table(Flags& flags, const Arguments& arguments, Use use) {
  ReadOptions reading;
  BackendOptions backend;
  flags.section("Data");
  add_text_flags(flags, reading);
  add_source_flags(flags, reading);
  ModelOptions changes;
  flags.value(
      "warm-up", "N", changes.warm_up,
      "For a recurrent model, the number of steps at the start of each sequence that only set its state. "
      "Default: the number that it was trained with.");
  add_backend_flags(flags, backend);
  flags.stand_for(reading, changes);
  if (const std::optional<Arguments> files = flags.parse(arguments, 2, 2)) {
    if (backend.memory_budget) reading.maps = true;
    Model model = load_model(make_backend(backend), files->at(0));
    if (changes.warm_up) model.set_warm_up(*changes.warm_up);
    use(model, read_table_for(model, files->at(1), reading));
  }
  return 0;
}

}  // namespace

int predict_command(const Arguments& arguments) {
  Flags flags(
      "hfopt predict MODEL DATA [options]",
      "Writes the model's predictions to standard output as CSV, with a row for each row of DATA. The "
      "predicted columns come first, and then each class's probability if the model is a classifier. DATA "
      "need not have the target columns, unless the model forecasts.",
      {{"Save the predictions for new rows.", "hfopt predict houses.safetensors new.csv > prices.csv"},
       {"Add the bounds of an interval that should hold 90% of the true prices.",
        "hfopt predict houses.safetensors new.csv --interval 0.9"},
       {"Print the forecast for the steps after the last row of a series.",
        "hfopt predict sales.safetensors sales.csv --future"}});
  PredictOptions options;
  flags.section("Output");
  flags.value(
      "interval", "SHARE", options.interval,
      "Add the columns NAME.low and NAME.high, between which this share of the true values should lie. "
      "It is for forecasts, and for feed-forward models of quantities.");
  flags.toggle("std", options.has_deviation, true,
               "Add the column NAME.std, the standard deviation of the prediction's error.");
  flags.toggle(
      "future", options.is_future, true,
      "For a forecast, write a row for each step after the end of DATA, with its date and an interval, "
      "which holds 90% unless --interval says otherwise.");
  flags.action(
      "derivative", "EXPR[;EXPR]",
      "For a solution of equations, add a column for each of these expressions, such as u_x or laplacian(u).",
      [&](const std::string& text) {
        std::istringstream list(text);
        for (std::string each; std::getline(list, each, ';');) options.derivatives.push_back(each);
      },
      &options.derivatives);
  flags.stand_for(options);
  return with_model_and_table(flags, arguments, [&](const Model& model, const Table& table) {
    const Table answers = model.predict(table, options);
    if (isatty(STDOUT_FILENO) == 0) return write_table(answers, std::cout);
    // A file gets the labels as they are, but a terminal would obey any escape codes in them.
    std::ostringstream text;
    write_table(answers, text);
    std::cout << printable(text.str());
  });
}

int eval_command(const Arguments& arguments) {
  Flags flags(
      "hfopt eval MODEL DATA [options]",
      "Scores the model on DATA, which must have the target columns. It prints the loss, and the "
      "root-mean-square error or, for a classifier, the accuracy.",
      {{"Score the model on rows that it was not trained on.", "hfopt eval houses.safetensors held-out.csv"},
       {"Print the same for a script to read.", "hfopt eval houses.safetensors held-out.csv --json"}});
  bool json = false;
  flags.section("Output");
  flags.toggle("json", json, true, "Print the metrics as one JSON object.");
  return with_model_and_table(flags, arguments, [&](const Model& model, const Table& table) {
    print_metrics(model.evaluate(table), json);
  });
}

int export_command(const Arguments& arguments) {
  Flags flags("hfopt export MODEL --c [options]",
              "Writes the model to standard output as one C99 file that needs only math.h. Its function "
              "hfopt_predict "
              "takes raw inputs, in the order that 'hfopt info MODEL' lists, and gives the predictions in "
              "the targets' "
              "own units, or a classifier's probabilities. hfopt_jacobian gives their derivatives by the "
              "inputs, and a "
              "recurrent model also has hfopt_step. The top of the file describes them all.",
              {{"Export a model, to compile with your own program.",
                "hfopt export houses.safetensors --c > houses.c"},
               {"Name the functions price_predict and so on, so that a program can have several models.",
                "hfopt export houses.safetensors --c --prefix price > price.c"}});
  bool is_c = false;
  std::string prefix = "hfopt";
  flags.section("Output");
  flags.toggle("c", is_c, true, "Write C99.");
  flags.value("prefix", "NAME", prefix, "Begin every name in the file with this. Default: hfopt.");
  if (const std::optional<Arguments> files = flags.parse(arguments, 1, 1)) {
    if (!is_c) throw InputError("name the format, as in 'hfopt export MODEL --c'");
    std::cout << to_c(load_model(make_backend({.device = Device::cpu}), files->front()), prefix);
  }
  return 0;
}

int info_command(const Arguments& arguments) {
  const Flags flags(
      "hfopt info [MODEL]",
      "Describes a saved model or, without MODEL, this build of hfopt and the devices that it can use.",
      {{"See whether hfopt finds a GPU.", "hfopt info"},
       {"Show a model's task, columns and layers.", "hfopt info houses.safetensors"}});
  if (const std::optional<Arguments> files = flags.parse(arguments, 0, 1)) {
    fmt::print("{}",
               files->empty()
                   ? describe_system() + (Ranks::are_possible() ? "ranks:  several, under mpirun\n"
                                                                : "ranks:  one (this build has no MPI)\n")
                   : load_model(make_backend({.device = Device::cpu}), files->front()).describe());
  }
  return 0;
}

}  // namespace hf::cli
