#include <algorithm>
#include <cmath>
#include <functional>
#include <sstream>

#include <fmt/core.h>

#include "tests/cli/shell.hpp"

namespace hf::test {

namespace {

struct Options {
  ModelOptions model;
  FitOptions fit;
};

/// Flags of `hfopt train`, and what they should do to the library's options.
struct Setting {
  std::string flags;
  std::function<void(Options&)> apply;
};

Setting operator+(const Setting& first, const Setting& second) {
  return {first.flags + " " + second.flags, [=](Options& options) {
            first.apply(options);
            second.apply(options);
          }};
}

std::vector<double> library_weights(const Setting& setting) {
  Options options;
  setting.apply(options);
  const Table table = read_table(bundled_table);
  // The command uses CUDA graphs whether or not the tests do, and the weights must match bit for bit.
  Model model(make_backend({.device = device(), .log = {}}), table, options.model);
  fit(model, table, options.fit);
  return model.network().parameters();
}

/// Runs the command, which saves its model at `path`.
std::vector<double> command_weights(const Setting& setting, const std::string& path) {
  result_of("train " + bundled_table + " " + setting.flags + " --out " + path);
  return load_model(make_backend({.device = Device::cpu}), path).network().parameters();
}

/// With each change added to the base, the command must save the weights that the library trains. They must
/// differ from the base's, or a flag that did nothing would pass.
void check_flags(const Setting& base, const std::vector<Setting>& changes) {
  const std::vector<double> unchanged = library_weights(base);
  for (const Setting& change : changes) {
    const Setting setting = base + change;
    INFO(setting.flags);
    const std::vector<double> saved = command_weights(setting, Folder().path("model"));
    CHECK(saved == library_weights(setting));
    CHECK(saved != unchanged);
  }
}

}  // namespace

TEST_CASE("each flag for series sets its option, and a forecast has a column for each step ahead") {
  const Setting series{"--hidden 3 --updates 2 --cg-steps 5 --keep-last --horizon 2", [](Options& o) {
                         o.fit.training.keeps_best = false;
                         o.model.hidden = {3};
                         o.fit.training.max_updates = 2;
                         o.fit.training.cg.max_steps = 5;
                         o.model.horizon = 2;
                       }};
  const Setting leaky{"--cell leaky", [](Options& o) { o.model.cell = Cell::leaky; }};
  const Setting short_warm_up{"--warm-up 1", [](Options& o) { o.model.warm_up = 1; }};
  check_flags(
      series,
      {leaky,
       short_warm_up,
       {"--cell rnn", [](Options& o) { o.model.cell = Cell::elman; }},
       {"--cell lstm", [](Options& o) { o.model.cell = Cell::lstm; }},
       {"--window 50", [](Options& o) { o.fit.window = 50; }},
       {"--truncation 3", [](Options& o) { o.fit.training.truncation = 3; }},
       {"--structural-damping 5", [](Options& o) { o.fit.training.structural_damping = 5; }},
       {"--spectral-radius 0.3", [](Options& o) { o.model.network.initialization.spectral_radius = 0.3; }},
       {"--no-orthogonal", [](Options& o) { o.model.network.initialization.orthogonal = false; }},
       {"--sequence age", [](Options& o) { o.model.sequence = "age"; }}});
  check_flags(series + leaky, {{"--time-constants 2,3,4", [](Options& o) {
                                  o.model.time_constants = {2, 3, 4};
                                }}});
  check_flags(series + short_warm_up,
              {{"--learn-initial-state", [](Options& o) { o.model.learns_initial_state = true; }}});

  const Folder folder;
  CHECK(command_weights(series, folder.path("model")) == library_weights(series));
  const Outcome forecast = hfopt("predict " + folder.path("model") + " " + bundled_table);
  CHECK(forecast.out.starts_with("compressive_strength+1,compressive_strength+2\n"));
  CHECK(std::ranges::count(forecast.out, '\n') == 1031);
}

TEST_CASE("a forecast of the sunspots beats repeating last year's number" * doctest::test_suite("data")) {
  const std::string path = data_file("sequences/sunspots_yearly.csv");
  const Table table = read_table(path);
  const Index held_out = 44;
  double squares = 0;
  for (Index row = table.rows() - held_out; row < table.rows(); ++row)
    squares += std::pow(table.number(row, 1) - table.number(row - 1, 1), 2);
  CHECK(number(result_of("train " + path + " --horizon 1"), "/validation/rmse") <
        0.6 * std::sqrt(squares / held_out));
}

TEST_CASE("train, info, eval and predict agree with one another") {
  const Folder folder;
  const std::string model = folder.path("model");
  const Json trained = result_of(quick + " --test " + bundled_table + " --out " + model);
  CHECK(trained.at("backend") == to_string(device()));
  CHECK(trained.at("stop") == "max_updates");
  CHECK(number(trained, "/rows") == 1030);
  CHECK(number(trained, "/parameters") == 81);
  CHECK(number(trained, "/updates") == 4);
  CHECK(number(trained, "/products") > 4);
  CHECK(number(trained, "/seconds") > 0);
  CHECK(number(trained, "/train/rmse") < 16);
  CHECK(number(trained, "/validation/loss") < 0.5);
  check_contains(shell("hfopt info " + model).out,
                 {"regression", "compressive_strength", "8 -> 8 tanh -> 1 linear", "81"});

  const std::string files = model + " " + bundled_table;
  CHECK(number(result_of("eval " + files), "/rmse") == number(trained, "/test/rmse"));
  check_contains(hfopt("eval " + files).out, {"rmse", "1030 rows"});

  const Table actual = read_table(bundled_table),
              predicted = read_table(folder.write("p.csv", hfopt("predict " + files).out));
  REQUIRE(predicted.rows() == 1030);
  CHECK(predicted.name(0) == "compressive_strength");
  double squares = 0;
  for (Index row = 0; row < 1030; ++row)
    squares += std::pow(predicted.number(row, 0) - actual.number(row, 8), 2);
  CHECK(std::sqrt(squares / 1030) == near(number(trained, "/test/rmse"), 1e-9));
}

TEST_CASE("progress goes to standard error, a line for each update") {
  const Outcome outcome = hfopt(quick + " --validation 0 --json");
  CHECK(std::ranges::count(outcome.out, '\n') == 1);
  CHECK_FALSE(Json::parse(outcome.out).contains("validation"));
  check_contains(outcome.err, {"1030 rows", "damping", "\n     1 ", "\n     4 "});
  CHECK(hfopt(quick + " --quiet").err.empty());
}

TEST_CASE("a default run names its stages") {
  const Outcome outcome = hfopt("train " + bundled_table + " --hidden 4");
  check_contains(outcome.err, {"trying other nets, or no weight decay", "going on with the validation rows"});
  check_contains(outcome.out, {"joined the training"});
}

TEST_CASE("the command scores each target beside the trivial model, and states a guess even when quiet") {
  const Folder folder;
  std::string text = "x,w,grade\n";
  for (int row = 0; row < 30; ++row) text += fmt::format("{},{},{}\n", row, 1 + row % 2, row < 18 ? 2 : 4);
  const std::string train = "train " + folder.write("t.csv", text) + " --weights w --hidden none --quiet";
  const Outcome guessed = hfopt(train + " --class-weights balanced --validation 0");
  check_contains(guessed.err, {"taken as classes", "--loss squared"});
  check_contains(guessed.out,
                 {"grade: train accuracy", "against 60.00% for always answering the commonest class"});
  check_contains(hfopt(train + " --class-weights 3=2").err, {"--class-weights names '3'"});

  const Json result = result_of(train + " --loss squared --out " + folder.path("model"));
  CHECK(number(result, "/targets/0/rmse") == number(result, "/validation/rmse"));
  CHECK(number(result, "/targets/0/trivial_rmse") == near(0.98, 0.1));
  const std::string predict = "predict " + folder.path("model") + " " + folder.path("t.csv") + " --interval ";
  CHECK(hfopt(predict + "0.9").out.starts_with("grade,grade.low,grade.high\n"));
  check_contains(hfopt(predict + "90").err, {"--interval must be above 0 and below 1"});
}

TEST_CASE("each flag sets its option") {
  using Scheme = Initialization::Scheme;
  const Setting plain{"--hidden 8 --updates 4", [](Options& o) {
                        o.model.hidden = {8};
                        o.fit.training.max_updates = 4;
                      }};
  const Setting defaults{"--no-graphs --target 9 --header yes", [](Options&) {}};
  for (const Setting& setting : {plain, plain + defaults})
    CHECK_MESSAGE(command_weights(setting, Folder().path("model")) == library_weights(plain), setting.flags);
  // Starting a GPU takes a second, and these flags mean the same on either backend.
  if (device() == Device::gpu) return;

  const Setting sparse{"--init sparse",
                       [](Options& o) { o.model.network.initialization.scheme = Scheme::sparse; }};
  const Setting classic{"--method classic", [](Options& o) { o.fit.training.method = Method::classic; }};
  const Setting sgd{"--method sgd", [](Options& o) { o.fit.training.method = Method::sgd; }};
  const Setting undamped{"--damping 1e-6", [](Options& o) { o.fit.training.damping.initial = 1e-6; }};
  const Setting diverging{"--learning-rate 3",
                          [](Options& o) { o.fit.training.first_order.learning_rate = 3; }};
  check_flags(
      plain, {sparse,
              classic,
              sgd,
              undamped,
              {"--seed 1", [](Options& o) { o.fit.training.seed = o.model.network.seed = 1; }},
              {"--ignore age,2",
               [](Options& o) {
                 o.model.ignore = {"age", "2"};
               }},
              {"--target water,cement",
               [](Options& o) {
                 o.model.targets = {"water", "cement"};
               }},
              {"--validation 0.3", [](Options& o) { o.fit.validation_fraction = 0.3; }},
              {"--activation relu", [](Options& o) { o.model.activation = relu(); }},
              {"--activation gelu", [](Options& o) { o.model.activation = gelu(); }},
              {"--loss huber:0.5", [](Options& o) { o.model.loss = huber_loss(0.5); }},
              {"--categorical age", [](Options& o) { o.model.categorical = {"age"}; }},
              {"--dtype f64", [](Options& o) { o.model.network.dtype = DType::f64; }},
              {"--init uniform", [](Options& o) { o.model.network.initialization.scheme = Scheme::uniform; }},
              {"--init-scale 0.5", [](Options& o) { o.model.network.initialization.scale = 0.5; }},
              {"--seconds 0", [](Options& o) { o.fit.training.max_seconds = 0; }},
              {"--target-loss 1", [](Options& o) { o.fit.training.target_loss = 1; }},
              {"--weight-decay 0.1", [](Options& o) { o.fit.training.weight_decay = 0.1; }},
              {"--tune-decay off", [](Options& o) { o.fit.training.tunes_weight_decay = false; }},
              {"--freeze 1-64,81",
               [](Options& o) {
                 o.fit.training.frozen = {{0, 64}, {80, 1}};
               }},
              {"--gradient-batch 100", [](Options& o) { o.fit.training.gradient_batch = 100; }},
              {"--curvature-batch 100", [](Options& o) { o.fit.training.curvature_batch = 100; }},
              {"--preconditioner-batch 10", [](Options& o) { o.fit.training.preconditioner_batch = 10; }},
              {"--preconditioner diagonal",
               [](Options& o) { o.fit.training.preconditioner = Preconditioner::diagonal; }},
              {"--preconditioner low-rank",
               [](Options& o) { o.fit.training.preconditioner = Preconditioner::low_rank; }},
              {"--min-damping 5", [](Options& o) { o.fit.training.damping.minimum = 5; }},
              {"--max-damping 0.01", [](Options& o) { o.fit.training.damping.maximum = 0.01; }},
              {"--cg-steps 1", [](Options& o) { o.fit.training.cg.max_steps = 1; }},
              {"--cg-gain 0.5", [](Options& o) { o.fit.training.cg.gain_tolerance = 0.5; }},
              {"--cg-residual 0.5", [](Options& o) { o.fit.training.cg.residual_tolerance = 0.5; }},
              {"--warm-start 0.5", [](Options& o) { o.fit.training.cg.warm_start = 0.5; }},
              {"--method adam", [](Options& o) { o.fit.training.method = Method::adam; }},
              {"--pretrain 1", [](Options& o) { o.fit.training.first_order.pretraining = 1; }}});
  check_flags(plain + sparse,
              {{"--init-connections 3", [](Options& o) { o.model.network.initialization.connections = 3; }}});
  check_flags(plain + classic,
              {{"--cg-progress 0.5", [](Options& o) { o.fit.training.cg.progress_tolerance = 0.5; }}});
  check_flags(plain + classic + undamped,
              {{"--backtracking off", [](Options& o) { o.fit.training.cg.backtracking = false; }}});
  check_flags(plain + sgd,
              {{"--learning-rate 0.01", [](Options& o) { o.fit.training.first_order.learning_rate = 0.01; }},
               {"--momentum 0", [](Options& o) { o.fit.training.first_order.momentum = 0; }},
               {"--minibatch 50", [](Options& o) { o.fit.training.first_order.batch = 50; }}});
  const Setting last{"--keep-last", [](Options& o) { o.fit.training.keeps_best = false; }};
  check_flags(plain + sgd + diverging, {last});
  check_flags(plain + sgd + diverging + last,
              {{"--patience 1", [](Options& o) { o.fit.training.patience = 1; }}});
}

TEST_CASE("--check and HFOPT_CHECK end a clean run with the table") {
  for (const Outcome& outcome :
       {hfopt(quick + " --check"), shell("HFOPT_CHECK=1 hfopt " + quick + on_device())}) {
    CHECK(outcome.status == 0);
    check_contains(outcome.err, {"0 mismatches", "worst error", "mlp_product", "cg_advance"});
  }
  CHECK(hfopt(quick + " --check-only dot").err.find("mlp_product") == std::string::npos);
}

TEST_SUITE("host") {
  TEST_CASE("bad usage or input exits with 2 and a message, before any training") {
    const Folder folder;
    const std::string own = folder.write("own.csv", "a,y\n1,2\n3,5\n");
    for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
             {"fit x", "no command 'fit'"},
             {"train", "usage: hfopt train DATA"},
             {"train absent.csv", "absent.csv"},
             {quick + " extra", "'extra'"},
             {quick + " --update 3", "--update"},
             {quick + " --seed -1", "--seed"},
             {quick + " --hidden 4", "more than once"},
             {quick + " --seconds 1s", "'1s'"},
             {quick + " --dtype f16", "f32|f64"},
             {quick + " --activation swish", "'swish'"},
             {quick + " --target nope", "'nope'"},
             {quick + " --validation 1.5", "1.5"},
             {quick + " --weight-decay -1", "--weight-decay must"},
             {quick + " --freeze 80-90", "81"},
             {"train " + bundled_table + " --hidden 700000,700000", "narrower layers"},
             {quick + " --report " + folder.path("absent/r"), "absent/r"},
             {quick + " --out " + folder.path("m") + " --history " + folder.path("m"),
              "overwrite the file of --out"},
             {quick + " --separator ab", "one character"},
             {quick + " --loss huber:0", "delta"},
             {"train " + folder.write("empty", ""), "is empty"},
             {"train " + folder.write("ragged", "a,b,y\n1,2,3\n4,5,6\n7,8"), "line 4 has 2 cells"},
             {"train " + folder.write("binary", std::string("\177ELF\0\0", 6)), "not a text file"},
             {"train " + folder.write("infinite", "a,y\n1,2\ninf,3\n"),
              "line 3, column 1 ('a'): the value is infinite"},
             {quick + " --test " + own, "'cement'"},
             {quick + " --out " + folder.path("absent/m"), "absent/m"},
             {"train " + own + " --out " + own, "overwrite the data"},
             {"predict " + own + " " + own, "not a safetensors file"}}) {
      const Outcome outcome = hfopt(arguments);
      INFO(outcome.err);
      CHECK(outcome.status == 2);
      CHECK(outcome.out.empty());
      CHECK(outcome.err.find("damping") == std::string::npos);
      check_contains(outcome.err, {message});
    }
  }

  TEST_CASE("without a GPU, auto says that it uses the CPU, and gpu fails") {
    const std::string hidden = "CUDA_VISIBLE_DEVICES= hfopt " + quick;
    const Outcome automatic = shell(hidden), demanded = shell(hidden + " --backend gpu");
    CHECK(automatic.status == 0);
    check_contains(automatic.err, {"using the CPU"});
    CHECK(demanded.status == 1);
    check_contains(demanded.err, {"error", "GPU"});
  }

  TEST_CASE("help, version and info") {
    check_contains(shell("hfopt --help").out, {"train DATA", "predict MODEL DATA"});
    check_contains(shell("hfopt train --help").out, {"--target", "--cg-steps", "Default: 20."});
    CHECK(shell("hfopt --version").out == "hfopt " + std::string(version()) + "\n");
    check_contains(shell("hfopt info").out, {"cpu:", "gpu"});
    CHECK(shell("hfopt").status == 2);
    CHECK(shell("hfopt info >/dev/full").status == 1);
  }

  TEST_CASE("the help fits in 100 columns, and its examples run") {
    const Folder folder;
    std::string houses = "area,price\n", sales = "units\n";
    for (int row = 0; row < 20; ++row) {
      houses += std::to_string(50.5 + row) + "," + std::to_string(100.5 + 3 * row) + "\n";
      sales += std::to_string(std::sin(row)) + "\n" + std::to_string(std::cos(row)) + "\n";
    }
    for (const char* name : {"houses.csv", "held-out.csv", "new.csv"}) folder.write(name, houses);
    folder.write("sales.csv", sales);
    folder.write("plant.csv", "volts,speed" + houses.substr(houses.find('\n')));
    // In this order, the models that an example reads have been trained.
    for (const std::string command : {"", "train", "predict", "eval", "export", "info"}) {
      std::istringstream help(shell("hfopt " + command + " --help").out);
      int examples = 0;
      for (std::string line, previous; std::getline(help, line); previous = line) {
        INFO(line);
        CHECK(line.size() <= 100);
        if (!previous.starts_with("  # ")) continue;
        ++examples;
        const Outcome outcome = shell("cd " + folder.path("") + " && CUDA_VISIBLE_DEVICES= " + line);
        // In a pipe, the status is that of the last program.
        CHECK_MESSAGE((outcome.status == 0 && occurrences(outcome.err, "hfopt: error") == 0), outcome.err);
      }
      CHECK_MESSAGE(examples >= 2, command);
    }
  }
}

TEST_SUITE("data") {
  TEST_CASE("the defaults fit concrete") {
    CHECK(number(result_of("train " + data_file("tables/concrete.csv")), "/validation/rmse") < 6);
  }

  TEST_CASE("the defaults classify optdigits") {
    const Json result = result_of("train " + data_file("tables/optdigits.tra") + " --test " +
                                  data_file("tables/optdigits.tes"));
    CHECK(number(result, "/test/accuracy") >= 0.96);
    CHECK_FALSE(result.at("test").contains("rmse"));
  }

  TEST_CASE("tables with spaces, semicolons, an index column or text classes train as they are") {
    for (const auto& [arguments, parameters] : std::vector<std::pair<std::string, double>>{
             {"concrete.txt", 9},
             {"power-plant.txt", 5},
             {"winequality-red.csv", 12},
             {"iris.csv", 15},
             {"energy.txt", 9},
             {"concrete.csv", 9},
             {"penguins.csv --target species", 48},
             {"california_housing.csv --target median_house_value", 15},
             {"ENB2012_data.csv --target Y1,Y2", 18}}) {
      CHECK(number(result_of("train " + data_file("tables/") + arguments + " --hidden none --updates 2"),
                   "/parameters") == parameters);
    }
  }
}

}  // namespace hf::test
