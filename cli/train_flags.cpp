#include "cli/train_flags.hpp"

#include "cli/backend_flags.hpp"
#include "cli/reading_flags.hpp"
#include "cli/run_flags.hpp"
#include "cli/solver_flags.hpp"

namespace hf::cli {
namespace {

void parse_class_weights(const std::string& text, ModelOptions& model) {
  model.balances_classes = text == "balanced";
  if (model.balances_classes) return;
  for (const std::string& item : split_at_commas(text)) {
    const std::size_t sign = item.rfind('=');
    if (sign == std::string::npos)
      throw InputError(
          fmt::format("expected balanced, or classes with weights such as yes=5,no=1, not '{}'", item));
    parse_value(item.substr(sign + 1),
                model.class_weights.emplace_back(ClassWeight{item.substr(0, sign)}).weight);
  }
}

void add_data_flags(Flags& flags, TrainRequest& request) {
  flags.section("Data");
  flags.value("target", "COL[,COL]", request.model.targets,
              "The columns to predict. Here and below, a COL is a column's name, or its position counted "
              "from 1. Default: the last column.");
  flags.value("ignore", "COL[,COL]", request.model.ignore,
              "Columns to use neither as inputs nor as targets.");
  flags.value(
      "categorical", "COL[,COL]", request.model.categorical,
      "Treat these columns as categories or classes, even if they hold numbers or dates. Most columns of "
      "text are treated so without this flag.");
  flags.value("verbatim", "COL[,COL]", request.model.verbatim,
              "Treat every different text in these columns as a category of its own. In other columns, "
              "letter case is ignored, and a mark such as NA means a missing value.");
  flags.value("literal", "COL[,COL]", request.model.literal,
              "Use every number in these columns as it is. In other columns, a number that lies far from all "
              "the others, such as the code -9999, means a missing value.");
  flags.value(
      "weights", "COL", request.model.weights,
      "A column that says how much each row counts, with numbers of 0 or more. Default: all rows count "
      "equally.");
  flags.action(
      "class-weights", "balanced|CLASS=X[,...]",
      "How much the rows of each class count in training. With balanced, a rare class counts as much as "
      "a common one. Default: 1 for every class.",
      [&](const std::string& text) { parse_class_weights(text, request.model); },
      &request.model.class_weights);
  add_text_flags(flags, request.reading);
  add_source_flags(flags, request.reading);
  flags.value(
      "validation", "FRACTION", request.fit.validation_fraction,
      "Keep this fraction of the rows out of training, and stop early when the loss on them no longer "
      "improves. 0 trains on all rows. By default, rows are only held out to compare and score nets, and "
      "then join the training. If "
      "the weight decay is not tuned, the default is 0.15, or 0 for fewer than 50 rows.");
  flags.value("test", "FILE", request.test,
              "A second table on which to score the final model. It has no effect on training.");
  add_source_flags(flags, request.test_reading, "test-");
  flags.section("Output");
  flags.value("out", "MODEL", request.out,
              "Save the model in this file, with the optimizer's state that --resume needs. Without this "
              "flag, a run that takes more than two seconds is saved in the folder for temporary files.");
  flags.value("checkpoint-seconds", "S", request.checkpoint_seconds,
              "Also save the model every S seconds during training. Default: {}.");
  flags.toggle("weights-only", request.saves_run, false,
               "Save only at the end, and without the optimizer's state. The file is several times smaller, "
               "but --resume cannot continue its run.");
  flags.value("resume", "MODEL", request.resume,
              "Continue the run that is saved in this file, on the same data. The run's flags are read from "
              "the file, and --updates includes the updates that it has already made.");
  flags.value("from", "MODEL", request.from,
              "Begin a new run from the weights in this file. The data and the training flags may differ "
              "from those of the earlier run.");
  flags.value("report", "FILE.html", request.report,
              "Write a web page with charts of the run and of the model's predictions.");
  flags.value("history", "FILE.csv", request.history,
              "Write a CSV file with a row of statistics for each update.");
  flags.toggle("json", request.json, true, "Print the result as one JSON object.");
  flags.toggle("quiet", request.quiet, true, "Do not print progress.");
}

void add_model_flags(Flags& flags, ModelOptions& model) {
  using Scheme = Initialization::Scheme;
  Initialization& initialization = model.network.initialization;
  flags.section("Model");
  flags.action(
      "hidden", "N[,N]",
      "The widths of the hidden layers, or none for a linear model. By default hfopt tries several nets, "
      "and averages the best. With --activation, --init, --weight-decay, --method or the like, the default "
      "is 64,64, and for a recurrent net it is 32.",
      [&](const std::string& text) { parse_value(text == "none" ? "0" : text, model.hidden); });
  flags.value("activation", "NAME", model.activation,
              "The activation function of the hidden layers: tanh, logistic, relu, gelu, silu, softplus, "
              "sine, gaussian, soft_lif, exponential, softmax or linear. Default: tanh, unless hfopt chooses "
              "the net.");
  flags.action(
      "loss", "NAME",
      "The loss to minimize. For quantities, it is squared, absolute, huber or huber:DELTA, of which all but "
      "the first resist outliers. For classes, it is softmax or logistic. Default: a loss for classes if the "
      "target is text or whole numbers that behave like labels, and otherwise squared.",
      [&](const std::string& text) {
        if (!text.starts_with("huber:")) return parse_value(text, model.loss);
        double delta = 0;
        parse_value(text.substr(6), delta);
        model.loss = huber_loss(delta);
      },
      &model.loss);
  flags.choice("dtype", model.network.dtype, {{"f32", DType::f32}, {"f64", DType::f64}},
               "Whether the net computes with 32-bit or 64-bit floating-point numbers. Default: f32.");
  flags.choice("init", initialization.scheme,
               {{"gaussian", Scheme::gaussian}, {"uniform", Scheme::uniform}, {"sparse", Scheme::sparse}},
               "How the initial weights are drawn. With sparse, most of them are 0. Default: gaussian.");
  flags.value("init-scale", "X", initialization.scale,
              "Multiply the initial weights, except for recurrent ones, by X. Default: {}.");
  flags.value("init-connections", "N", initialization.connections,
              "With --init sparse, the number of weights into each unit that are not 0. Default: {}.");
}

void add_time_flags(Flags& flags, TrainRequest& request) {
  ModelOptions& model = request.model;
  flags.section("Series and sequences");
  flags.choice(
      "cell", model.cell,
      {{"auto", Cell::automatic},
       {"rnn", Cell::elman},
       {"elman", Cell::elman},
       {"leaky", Cell::leaky},
       {"gru", Cell::gru},
       {"lstm", Cell::lstm}},
      "Make the hidden layers recurrent, with this kind of cell, and read the rows as steps in "
      "time. With auto, hfopt tries several nets and keeps the best, which may read the targets of the "
      "warm-up "
      "to find its state. rnn and elman are the same. Default: a forecast chooses its net too, unless a flag "
      "describes it. Otherwise it is gru if --sequence or --horizon is given.");
  flags.value("sequence", "COL", model.sequence,
              "Split the table into sequences. Rows that have the same value in this column form one "
              "sequence. Default: the whole table is one series.");
  flags.value("horizon", "N", model.horizon,
              "At each row, forecast the target's next N values from all rows so far, including the target's "
              "own past. Default: no forecast.");
  flags.value("window", "N", request.fit.window,
              "Cut the sequences into windows of N scored steps, which train side by side. 0 keeps each "
              "sequence whole. Default: 0 if no sequence has more than 1000 rows or if few rows have a "
              "target, and otherwise 200, or four times the warm-up if that is more. With --cell auto, it "
              "follows the memory of the system.");
  flags.value(
      "warm-up", "N", model.warm_up,
      "Let the net run for N steps at the start of each sequence and window before its outputs are scored. "
      "Default: a twentieth of the series but at most 50, for a forecast at least its season, or 0 for "
      "sequences of up to 1000 rows.");
  flags.choice(
      "integrate", model.integrates, {{"yes", true}, {"no", false}},
      "Whether the target is a running sum, such as a position, so that the net learns its changes. Default: "
      "the data decides with --cell auto, and otherwise no.");
  flags.value("truncation", "N", request.fit.training.truncation,
              "Truncate backpropagation through time every N steps. The state passes each cut, but no "
              "derivative does. 0 never truncates. Default: {}.");
  flags.value("structural-damping", "X", request.fit.training.structural_damping,
              "Also damp the change that an update makes to the hidden states, with X times the usual "
              "damping. This helps to learn long lags. Default: {}.");
  flags.value("spectral-radius", "X", model.network.initialization.spectral_radius,
              "Scale the initial recurrent weights to this spectral radius. Near 1, the net starts with a "
              "long memory. Default: {}.");
  flags.toggle("no-orthogonal", model.network.initialization.orthogonal, false,
               "Draw the initial recurrent weights as --init says, instead of as orthogonal matrices.");
  flags.value("time-constants", "X[,X]", model.time_constants,
              "With --cell leaky, the time constants of the units, in steps. Give one value for all units, "
              "or one for each. Default: values from 1 to 100, in equal ratios.");
  flags.toggle("learn-initial-state", model.learns_initial_state, true,
               "Learn the hidden state that each sequence starts from, instead of starting from 0.");
}

void add_training_flags(Flags& flags, TrainOptions& training) {
  flags.section("Training");
  flags.value("updates", "N", training.max_updates,
              "Stop after N updates of the weights at the latest, counted over all the nets that are tried. "
              "By default "
              "each stage of the training has a limit of its own, which is 200 if there is only one.");
  flags.value("seconds", "S", training.max_seconds,
              "Stop after S seconds, once the update under way is finished. Default: no limit.");
  flags.value("target-loss", "X", training.target_loss,
              "Stop once the training loss is X or lower. The loss is in standardised units, and leaves out "
              "the weight decay. Default: no target.");
  flags.value("patience", "N", training.patience,
              "Stop after N updates in a row without a new best validation loss. 0 turns this off. If the "
              "weight decay is tuned, it applies only together with --validation. Default: {}.");
  flags.value("weight-decay", "X", training.weight_decay,
              "Add X/2 times the sum of the squared parameters to the loss, against overfitting. Default: "
              "tuned to the data (see --tune-decay), or else 0.2/rows, or 1/rows for classes.");
  flags.choice("tune-decay", training.tunes_weight_decay, {{"on", true}, {"off", false}},
               "Whether training adjusts the weight decay to the data as it goes, starting from any "
               "--weight-decay. Default: on for --method hf with a feed-forward net and no "
               "--weight-decay, and otherwise off.");
  flags.toggle("keep-last", training.keeps_best, false,
               "End with the last update's weights, instead of those with the lowest validation loss.");
  flags.value("freeze", "FIRST-LAST[,...]", training.frozen,
              "Do not train these parameters. Give ranges of positions, counted from 1, such as 1-64,81. The "
              "order is layer by layer, with the weights before the biases.");
  flags.value("seed", "N", training.seed,
              "The random seed for the initial weights, the validation rows and the batches. Default: {}.");
}

}  // namespace

std::optional<TrainRequest> parse_train_flags(const Arguments& arguments) {
  TrainRequest request;
  Flags flags("hfopt train DATA [options]",
              "Trains a neural net to predict some columns of a table from the others. DATA is a file of CSV "
              "or other delimited text, an .npy, .npz or IDX file, or - for standard input. The defaults are "
              "meant to need no tuning.",
              {{"Predict the column price from all the others, and save the model.",
                "hfopt train houses.csv --target price --out houses.safetensors"},
               {"Choose the layers, score a second table, and write a report.",
                "hfopt train houses.csv --hidden 128,128 --test held-out.csv --report run.html"},
               {"Continue a run that was interrupted.",
                "hfopt train houses.csv --resume houses.safetensors --out houses.safetensors"},
               {"Model how a system's output follows its input in time.",
                "hfopt train plant.csv --target speed --cell auto"},
               {"Forecast the next 7 rows of a series.",
                "hfopt train sales.csv --target units --horizon 7 --out sales.safetensors"}});
  add_data_flags(flags, request);
  add_model_flags(flags, request.model);
  add_time_flags(flags, request);
  add_training_flags(flags, request.fit.training);
  add_solver_flags(flags, request.fit.training);
  add_backend_flags(flags, request.backend);
  flags.stand_for(request.reading, request.model, request.model.network, request.fit, request.fit.training);
  const std::optional<Arguments> files = flags.parse(arguments, 1, 1);
  if (!files) return std::nullopt;
  settle_run_flags(flags, arguments, request);
  if (request.resume && !request.saves_run)
    throw InputError("a resumed run stays resumable; for --weights-only, use --from MODEL --updates 0");
  request.fit.training.resumes = request.resume.has_value();
  request.fit.training.is_resumable = request.saves_run;
  if (request.backend.memory_budget) request.reading.maps = request.test_reading.maps = true;
  request.data = files->front();
  request.test_reading.header = request.reading.header;
  request.test_reading.encoding = request.reading.encoding;
  request.test_reading.separator = request.reading.separator;
  request.test_reading.decimal_mark = request.reading.decimal_mark;
  request.test_reading.skipped_lines = request.reading.skipped_lines;
  request.model.network.seed = request.fit.training.seed;
  return request;
}

}  // namespace hf::cli
