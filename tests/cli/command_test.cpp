#include <algorithm>
#include <cmath>
#include <set>

#include "tests/cli/shell.hpp"

namespace hf::test {

TEST_CASE("each flag for series changes the run, and a forecast has a column for each step ahead") {
  const Folder folder;
  const std::string series = "train " + bundled_table + " --hidden 3 --updates 2 --cg-steps 5 --horizon 2 ";
  std::set<double> losses;
  const std::vector<std::string> flags{"--out " + folder.path("model"),
                                       "--cell rnn",
                                       "--cell lstm",
                                       "--cell leaky",
                                       "--cell leaky --time-constants 2,3,4",
                                       "--window 50",
                                       "--warm-up 7",
                                       "--truncation 3",
                                       "--structural-damping 5",
                                       "--spectral-radius 0.3",
                                       "--no-orthogonal",
                                       "--learn-initial-state --warm-up 1",
                                       "--warm-up 1",
                                       "--sequence age"};
  for (const std::string& flag : flags) losses.insert(number(result_of(series + flag), "/train/loss"));
  CHECK(losses.size() == flags.size());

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
  check_contains(outcome.err, {"starting again without weight decay", "going on with the validation rows"});
  check_contains(outcome.out, {"joined the training"});
}

TEST_CASE("each flag reaches the run") {
  const auto loss = [](const std::string& flags) {
    return number(result_of(quick + " " + flags), "/train/loss");
  };
  const double plain = loss("");
  CHECK(loss("--no-graphs --target 9 --header yes") == plain);
  // Starting a GPU takes a second, and these flags mean the same on either backend.
  if (device() == Device::gpu) return;
  for (const char* flags : {"--seed 1",
                            "--ignore age,2",
                            "--target water,cement",
                            "--validation 0.3",
                            "--activation relu",
                            "--activation gelu",
                            "--loss huber:0.5",
                            "--categorical age",
                            "--dtype f64",
                            "--init uniform",
                            "--init sparse --init-connections 3",
                            "--init-scale 0.5",
                            "--seconds 0",
                            "--target-loss 1",
                            "--weight-decay 0.1",
                            "--freeze 1-64,81",
                            "--gradient-batch 100",
                            "--curvature-batch 100",
                            "--preconditioner diagonal",
                            "--damping 9",
                            "--min-damping 5",
                            "--max-damping 0.01",
                            "--cg-steps 1",
                            "--cg-gain 0.5",
                            "--cg-residual 0.5",
                            "--warm-start 0.5",
                            "--preconditioner-batch 10",
                            "--preconditioner low-rank",
                            "--method classic",
                            "--method adam",
                            "--tune-decay off",
                            "--pretrain 1"}) {
    CHECK_MESSAGE(loss(flags) != plain, std::string(flags));
  }
  for (const auto& [base, flags] :
       {std::pair<std::string, std::string>{"--method classic ", "--cg-progress 0.5"},
        {"--method classic --damping 1e-6 ", "--backtracking off"},
        {"--method sgd ", "--learning-rate 0.01"},
        {"--method sgd ", "--momentum 0"},
        {"--method sgd --learning-rate 3 ", "--keep-last"},
        {"--method sgd ", "--minibatch 50"}}) {
    const std::string both = base + flags;
    CHECK_MESSAGE(loss(both) != loss(base), both);
  }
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
             {quick + " --weight-decay -1", "weight_decay"},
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
    check_contains(shell("hfopt train --help").out, {"--target", "--cg-steps", "(200)"});
    CHECK(shell("hfopt --version").out == "hfopt " + std::string(version()) + "\n");
    check_contains(shell("hfopt info").out, {"cpu:", "gpu"});
    CHECK(shell("hfopt").status == 2);
    CHECK(shell("hfopt info >/dev/full").status == 1);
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
             {"penguins.csv --target species", 33},
             {"california_housing.csv --target median_house_value", 14},
             {"ENB2012_data.csv --target Y1,Y2", 18}}) {
      CHECK(number(result_of("train " + data_file("tables/") + arguments + " --hidden none --updates 2"),
                   "/parameters") == parameters);
    }
  }
}

}  // namespace hf::test
