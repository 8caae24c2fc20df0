#include "cli/train_flags.hpp"

#include "cli/backend_flags.hpp"
#include "cli/reading_flags.hpp"
#include "cli/run_flags.hpp"
#include "cli/solver_flags.hpp"

namespace hf::cli {
namespace {

void add_data_flags(Flags& flags, TrainRequest& request) {
  flags.section("Data");
  flags.value("target", "COL[,COL]", request.model.targets,
              "columns to predict: names, or positions from 1 (the last)");
  flags.value("ignore", "COL[,COL]", request.model.ignore, "columns to leave out");
  flags.value("categorical", "COL[,COL]", request.model.categorical,
              "columns of categories or classes (those of text)");
  flags.value("verbatim", "COL[,COL]", request.model.verbatim,
              "columns of categories in which letter case counts, and NA is text");
  add_text_flags(flags, request.reading);
  add_source_flags(flags, request.reading);
  flags.value("validation", "FRACTION", request.fit.validation_fraction,
              "rows held out for early stopping; 0 for none (0.15, for a while)");
  flags.value("test", "FILE", request.test, "a table to score the final model on");
  add_source_flags(flags, request.test_reading, "test-");
  flags.section("Output");
  flags.value("out", "MODEL", request.out, "where to save the model, with what --resume needs");
  flags.value("checkpoint-seconds", "S", request.checkpoint_seconds,
              "also save it this often while it trains ({})");
  flags.toggle("weights-only", request.saves_run, false, "save a smaller file, which cannot be resumed");
  flags.value("resume", "MODEL", request.resume,
              "go on with that file's run, and its flags; --updates counts the whole run");
  flags.value("from", "MODEL", request.from, "begin a new run from that file's weights");
  flags.value("report", "FILE.html", request.report, "a page on the run and the model's predictions");
  flags.value("history", "FILE.csv", request.history, "a row for each update");
  flags.toggle("json", request.json, true, "print the result as one JSON object");
  flags.toggle("quiet", request.quiet, true, "print no progress");
}

void add_model_flags(Flags& flags, ModelOptions& model) {
  using Scheme = Initialization::Scheme;
  Initialization& initialization = model.network.initialization;
  flags.section("Model");
  flags.action("hidden", "N[,N]", "hidden layers' widths, or none (64,64; recurrent: 32)",
               [&](const std::string& text) { parse_value(text == "none" ? "0" : text, model.hidden); });
  flags.value("activation", "NAME", model.activation,
              "tanh, logistic, relu, gelu, silu, softplus, sine, gaussian, soft_lif, exponential, softmax or "
              "linear (tanh)");
  flags.action("loss", "NAME", "squared, huber[:DELTA], absolute, softmax or logistic (from the target)",
               [&](const std::string& text) {
                 if (!text.starts_with("huber:")) return parse_value(text, model.loss);
                 double delta = 0;
                 parse_value(text.substr(6), delta);
                 model.loss = huber_loss(delta);
               });
  flags.choice("dtype", model.network.dtype, {{"f32", DType::f32}, {"f64", DType::f64}},
               "the type of all numbers (f32)");
  flags.choice("init", initialization.scheme,
               {{"gaussian", Scheme::gaussian}, {"uniform", Scheme::uniform}, {"sparse", Scheme::sparse}},
               "how the first weights are drawn (gaussian)");
  flags.value("init-scale", "X", initialization.scale, "a factor on the first weights ({})");
  flags.value("init-connections", "N", initialization.connections,
              "non-zero weights a unit with --init sparse ({})");
}

void add_time_flags(Flags& flags, TrainRequest& request) {
  ModelOptions& model = request.model;
  flags.section("Series and sequences");
  flags.choice("cell", model.cell,
               {{"rnn", Cell::elman},
                {"elman", Cell::elman},
                {"leaky", Cell::leaky},
                {"gru", Cell::gru},
                {"lstm", Cell::lstm}},
               "makes the net recurrent: rows are steps in time (gru with --sequence or --horizon)");
  flags.value("sequence", "COL", model.sequence,
              "rows with one value in this column form one sequence (one series)");
  flags.value("horizon", "N", model.horizon, "forecast the target's next N rows from its own past");
  flags.value("window", "N", request.fit.window,
              "steps that one case scores; 0 for all (200 above 1000 rows)");
  flags.value("warm-up", "N", model.warm_up,
              "unscored steps before each window (up to 50; short sequences: 0)");
  flags.value("truncation", "N", request.fit.training.truncation,
              "stop derivatives every N steps; 0 for never ({})");
  flags.value("structural-damping", "X", request.fit.training.structural_damping,
              "damping on changes to the state, as a share of the usual ({})");
  flags.value("spectral-radius", "X", model.network.initialization.spectral_radius,
              "of the first recurrent weights ({})");
  flags.toggle("no-orthogonal", model.network.initialization.orthogonal, false,
               "draw the recurrent weights as --init says");
  flags.value("time-constants", "X[,X]", model.time_constants,
              "of leaky units, in steps: one, or one each (1 to 100)");
  flags.toggle("learn-initial-state", model.learns_initial_state, true, "instead of starting from 0");
}

void add_training_flags(Flags& flags, TrainOptions& training) {
  flags.section("Training");
  flags.value("updates", "N", training.max_updates, "stop after this many updates ({})");
  flags.value("seconds", "S", training.max_seconds, "stop after this long");
  flags.value("target-loss", "X", training.target_loss, "stop at this training loss");
  flags.value("patience", "N", training.patience,
              "stop after this many updates without a better validation loss ({})");
  flags.value("weight-decay", "X", training.weight_decay,
              "the factor on half the squared norm (tuned to the data)");
  flags.choice("tune-decay", training.tunes_weight_decay, {{"on", true}, {"off", false}},
               "whether the weight decay follows the data (unless it is given)");
  flags.toggle("keep-last", training.keeps_best, false,
               "end with the last weights, not the best on validation");
  flags.value("freeze", "FIRST-LAST[,...]", training.frozen,
              "parameters that keep their values, by position from 1");
  flags.value("seed", "N", training.seed, "for the weights, the validation rows and the batches ({})");
}

}  // namespace

std::optional<TrainRequest> parse_train_flags(const Arguments& arguments) {
  TrainRequest request;
  Flags flags("hfopt train DATA [options]",
              "Fits a model to a table: CSV or other delimited text, .npy, .npz or IDX, or - for standard "
              "input.\nDefaults are in parentheses.");
  add_data_flags(flags, request);
  add_model_flags(flags, request.model);
  add_time_flags(flags, request);
  add_training_flags(flags, request.fit.training);
  add_solver_flags(flags, request.fit.training);
  add_backend_flags(flags, request.backend);
  const std::optional<Arguments> files = flags.parse(arguments, 1, 1);
  if (!files) return std::nullopt;
  settle_run_flags(flags, arguments, request);
  if (!(request.checkpoint_seconds >= 0)) throw InputError("--checkpoint-seconds must be 0 or more");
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
