#include <algorithm>
#include <cmath>

#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Lines = std::vector<std::string>;

/// y = 1e9 + 1000 (2 a - b), in units that differ by twelve powers of ten.
Table plane() {
  Matrix numbers = random_matrix(60, 3, 1);
  for (Index row = 0; row < numbers.rows(); ++row) {
    numbers(row, 2) = 1e9 + 1000 * (2 * numbers(row, 0) - numbers(row, 1));
    numbers(row, 0) *= 1e-6;
    numbers(row, 1) = 1e6 * numbers(row, 1) + 5e6;
  }
  return Table(numbers, {"a", "b", "y"});
}

Model fitted(const Table& table, const ModelOptions& options = {.hidden = {0}}) {
  Model model(backend(), table, options);
  fit(model, table, {.validation_fraction = 0, .training = {.max_updates = 40, .weight_decay = 0}});
  return model;
}

std::string loss_for(const std::string& text, const ModelOptions& options = {}) {
  return std::string(Model(backend(), table_of(text), options).network().architecture().loss.name());
}

Lines names_of(const Table& table) {
  Lines names;
  for (Index col = 0; col < table.cols(); ++col) names.push_back(table.name(col));
  return names;
}

}  // namespace

TEST_CASE("a model takes raw rows and answers in the target's units") {
  const Model model = fitted(plane());
  const Table answers = model.predict(table_of("a,b\n1e-6,6e6\n0,2e6\n"));
  CHECK(names_of(answers) == Lines{"y"});
  CHECK(answers.number(0, 0) - 1e9 == near(1000, 1e-4));
  CHECK(answers.number(1, 0) - 1e9 == near(3000, 1e-4));
  // The errors are 30 and 40.
  CHECK(model.evaluate(table_of("a,b,y\n1e-6,6e6,1000001030\n0,2e6,1000002960\n0,0,NA\n")).rmse.value() ==
        near(std::sqrt(1250), 1e-2));
}

TEST_CASE("columns are matched by name in any order or case, or else by position") {
  const Model model = fitted(plane());
  const double expected = model.predict(table_of("a,b\n1e-6,6e6\n")).number(0, 0);
  for (const char* text :
       {"B,note,A\n6e6,hello,1e-6\n", "y,b,a\n,6e6,1e-6\n", "1e-6,6e6\n", "1e-6,6e6,7\n"}) {
    CHECK(model.predict(table_of(text)).number(0, 0) == expected);
  }
  check_rejected([&] { model.predict(table_of("a,c\n1,2\n")); }, {"no column 'b'", "a, c"});
  check_rejected([&] { model.predict(table_of("1,2,3,4\n")); }, {"4 columns", "expects 3", "2 inputs"});
  check_rejected([&] { model.predict(table_of("a,b,a\n1,2,3\n")); }, {"columns 1 and 3", "'a'"});
  check_rejected([&] { model.evaluate(table_of("a,b\n1,2\n")); }, {"no column 'y'"});
  check_rejected([&] { model.predict(table_of("a,b\n1e300,2\n")); }, {"line 2", "column 1", "too far"});
}

TEST_CASE("a table without names may lack the target wherever that was") {
  const Model model = fitted(table_of("9,1.5,1,0\n8,3.5,2,0\n7,4.5,2,1\n6,6.5,3,1\n"),
                             {.targets = {"2"}, .ignore = {"1"}, .hidden = {0}});
  for (const char* text : {"0,0,4,2\n", "0,4,2\n", "4,2\n"})
    CHECK(model.predict(table_of(text)).number(0, 0) == near(9.5, 1e-4));
}

TEST_CASE("the target decides the task") {
  CHECK(loss_for("1,0\n2,1\n3,2\n4,1\n") == "softmax");
  CHECK(loss_for("1,cat\n2,dog\n") == "softmax");
  CHECK(loss_for("1,0\n2,2\n3,3\n") == "squared");
  CHECK(loss_for("1,1\n2,2\n3,3\n") == "squared");
  CHECK(loss_for("1,0\n2,0.5\n3,1\n") == "squared");
  CHECK(loss_for("1,0\n2,0\n") == "squared");
  CHECK(loss_for("1,0,1\n2,1,0\n", {.targets = {"2", "3"}}) == "logistic");
  CHECK(loss_for("1,0,1\n2,1,2\n", {.targets = {"2", "3"}}) == "squared");
  CHECK(loss_for("1,0\n2,1\n", {.loss = squared_loss()}) == "squared");
}

TEST_CASE("a classifier answers with its own labels, and their probabilities") {
  const Table pets = table_of("x,pet\n-2,dog\n-1,dog\n1,cat\n2,cat\n0,\n");
  for (const Loss& loss : {softmax_loss(), logistic_loss()}) {
    const Model model = fitted(pets, {.hidden = {0}, .loss = loss});
    const Table answers = model.predict(table_of("x\n-3\n3\n"));
    CHECK(names_of(answers) == Lines{"pet", "p(pet=cat)", "p(pet=dog)"});
    CHECK(answers.text(0, 0) == "dog");
    CHECK(answers.text(1, 0) == "cat");
    CHECK(answers.number(0, 2) > 0.99);
    CHECK(answers.number(1, 1) + answers.number(1, 2) == near(1, 1e-6));
    const Metrics metrics = model.evaluate(table_of("x,pet\n-3,dog\n3,dog\n4,cat\n5,cat\n6,?\n"));
    CHECK(metrics.accuracy == 0.75);
    CHECK_FALSE(metrics.rmse);
    check_rejected([&] { model.evaluate(table_of("x,pet\n1,cow\n")); }, {"line 2", "'cow'", "cat, dog"});
  }
  CHECK(fitted(table_of("1,30\n2,4\n"), {.hidden = {0}, .loss = softmax_loss()})
            .predict(table_of("0\n"))
            .number(0, 0) == 30);
}

TEST_CASE("long codes that round to one number are different categories and classes") {
  const Lines codes{"-1152921504606846977", "1152921504606846977", "1152921504606846978"};
  std::string text = "code,next\n";
  for (int row = 0; row < 30; ++row) text += codes[row % 3] + "," + codes[(row + 1) % 3] + "\n";
  const Table table = table_of(text);
  const Table answers = fitted(table, {.hidden = {0}, .categorical = {"code", "next"}}).predict(table);
  for (int row = 0; row < 3; ++row) CHECK(answers.text(row, 0) == codes[(row + 1) % 3]);
}

TEST_CASE("a model that learned from true and false also takes 1 and 0") {
  const Model model = fitted(table_of("on,y\nTrue,2.5\nFalse,-1.5\nTrue,2.5\nFalse,-1.5\n"));
  const Table answers = model.predict(table_of("on\n0\n1\n"));
  CHECK(answers.number(0, 0) == doctest::Approx(-1.5));
  CHECK(answers.number(1, 0) == doctest::Approx(2.5));
}

TEST_CASE("missing inputs get the mean, constant and empty columns do no harm, and each is reported") {
  std::string log;
  const BackendHandle handle =
      make_backend({.device = device(), .log = [&](std::string_view line) { log += line; }});
  const Table table = table_of(",x,same,nothing,y\n0,1,5,,2.5\n1,NA,5,,4.5\n2,3,5,,6.5\n3,2,5,,?\n");
  Model model(handle, table, {.hidden = {0}});
  const Fit result = fit(model, table, {.training = {.weight_decay = 0}});
  CHECK(result.train.rows == 3);
  CHECK(result.train.rmse.value() < 1e-4);
  CHECK(model.predict(table_of("x,same\n4,1000\n")).number(0, 0) == near(8.5, 1e-4));
  check_contains(log, {"column 1 is left out", "'nothing') is left out", "1 in x", "1 in y"});
}

TEST_CASE("validation rows are held out by the seed") {
  const Table table = plane();
  const auto run = [&](std::optional<double> fraction, std::uint64_t seed = 0) {
    Model model(backend(), table, {.hidden = {4}});
    return fit(model, table, {fraction, {.max_updates = 2, .seed = seed}});
  };
  CHECK(run({}).validation.value().rows == 9);
  CHECK(run(0.25).train.rows == 45);
  CHECK(run(0.25).validation.value().loss == run(0.25).summary.validation_loss);
  CHECK(run(0.25).validation.value().loss != run(0.25, 1).validation.value().loss);
  CHECK_FALSE(run(0).validation);
  check_rejected([&] { run(1); }, {"validation_fraction", "not 1"});
  check_rejected([&] { run(0.999); }, {"none of the 60 rows"});
}

TEST_CASE("by default the held-out rows measure the model, and then join the training") {
  Matrix numbers = random_matrix(100, 2, 1);
  for (Index row = 0; row < numbers.rows(); ++row)
    numbers(row, 1) = std::sin(numbers(row, 0)) + numbers(row, 1) / 5;
  const Table table(numbers);
  std::vector<Index> seen;
  const auto run = [&](FitOptions options) {
    seen.clear();
    options.training.callback = [&](const Update& update) {
      seen.push_back(update.number);
      return Next::proceed;
    };
    Model model(backend(), table, {.hidden = {8}});
    return fit(model, table, options);
  };
  const Fit whole = run({});
  const auto& history = whole.summary.history;
  const Index first_part =
      std::ranges::count_if(history, [](const Update& update) { return update.validation_loss.has_value(); });
  CHECK(whole.train.rows == 100);
  CHECK(whole.validation.value().rows == 60);  // Four folds, since one has too few rows to go by.
  CHECK(whole.validation.value().loss == whole.summary.validation_loss);
  CHECK(whole.is_refitted);
  REQUIRE(first_part < whole.summary.updates);
  CHECK(seen.back() == whole.summary.updates);
  CHECK(std::ssize(seen) == whole.summary.updates);
  CHECK(history.back().products == whole.summary.products);
  CHECK(std::ranges::is_sorted(history, {}, &Update::products));

  CHECK(run({.training = {.max_updates = first_part + 2}}).summary.updates == first_part + 2);
  CHECK(run({.training = {.max_updates = 3}}).train.rows == 85);
  CHECK(run({.validation_fraction = 0.15}).train.rows == 85);
  CHECK(run({.training = {.weight_decay = 0.01}}).train.rows == 85);
}

TEST_CASE("a model of pure noise says that it is constant") {
  std::string log;
  const Table table(random_matrix(200, 4, 1));
  Model model(make_backend({.device = device(), .log = [&](std::string_view line) { log += line; }}), table,
              {.hidden = {8}});
  CHECK(fit(model, table).train.loss == near(0.5, 0.01));
  check_contains(log, {"no pattern held on unseen rows", "the mean"});
}

TEST_CASE("a table that cannot be learned as it is gets a message with the place and the cause") {
  const auto rejects = [](const std::string& text, const ModelOptions& options, const Lines& parts) {
    check_rejected([&] { Model(backend(), table_of(text), options); }, parts);
  };
  rejects("a,y\n1,2\noops,3\n4,5\n", {}, {"line 3", "column 1 ('a')", "'oops'"});
  rejects("a,y\n1,2\n2,oops\n4,5\n", {}, {"line 3", "column 2 ('y')", "'oops'"});
  rejects("a;y\n1;2,500\n2;3,500\n3;2,500\n", {}, {"line 2", "'2,500'", "`decimal_mark`"});
  rejects("a,y\n1,2\n-inf,3\n", {}, {"line 3", "infinite"});
  rejects("a,y\n1,\n2,\n", {}, {"'y'", "empty"});
  rejects("y\n1\n2\n", {}, {"no input"});
  rejects("a,y\n1,2\n", {.targets = {"z"}}, {"no column 'z'", "a, y"});
  rejects("1,2\n", {.targets = {"3"}}, {"no column '3'", "position"});
  rejects("a,y\n1,2\n", {.targets = {"y"}, .ignore = {"2"}}, {"both a target and ignored"});
  rejects("a,y\n1,cat\n2,cat\n", {}, {"only one class"});
  rejects("a,y\n1,cat\n2,dog\n", {.loss = squared_loss()}, {"'cat' is not a number"});
  rejects("a,y\n1,1\n2,2\n3,3\n", {.loss = logistic_loss()}, {"3 different values"});
  std::string identifiers = "a,id\n";
  for (int row = 0; row < 30; ++row) identifiers += "1,row" + std::to_string(row) + "\n";
  rejects(identifiers, {}, {"30 different values", "too many"});
}

}  // namespace hf::test
