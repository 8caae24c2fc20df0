#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

/// 24 rows of a number, the cell that `cell(row)` gives, and a target.
Table beside_numbers(const std::string& name, const std::function<std::string(int)>& cell) {
  std::string text = "x," + name + ",y\n";
  for (int row = 0; row < 24; ++row)
    text += std::to_string(row % 5) + ",\"" + cell(row) + "\"," + std::to_string(row % 7) + ".5\n";
  return table_of(text);
}

struct Listening {
  std::string log;
  BackendHandle handle =
      make_backend({.device = device(), .log = [this](std::string_view line) { log += line; }});
};

}  // namespace

TEST_CASE("text becomes categories, and a missing or unseen one gets the training mean") {
  Listening listening;
  const Table table = table_of("tree,y\noak,10\noak,10\noak,10\npine,2\n");
  Model model(listening.handle, table, {.hidden = {0}});
  fit(model, table, {.training = {.weight_decay = 0}});
  const Folder folder;
  save(model, folder.path("model"));
  const Table answers = load_model(listening.handle, folder.path("model"))
                            .predict(table_of("n,tree\n1,pine\n2,OAK\n3,elm\n4,NA\n"));
  for (Index row = 0; const double expected : {2, 10, 8, 8})
    CHECK(answers.number(row++, 0) == near(expected, 1e-4));
  check_contains(listening.log, {"line 4", "'elm' was not in the training data", "1 in tree"});
}

TEST_CASE("a table made from columns takes each cell's text, or else its number") {
  const std::vector<double> sizes{1.5, NAN, 3};
  const Table table(
      {{.name = "size", .numbers = sizes, .text = {"", "", "huge"}}, {.text = {"oak", "", "elm"}}});
  CHECK(table.name(0) == "size");
  CHECK(table.number(0, 0) == 1.5);
  CHECK(table.text(1, 0).empty());
  CHECK(table.text(2, 0) == "huge");
  CHECK(std::isnan(table.number(2, 0)));
  CHECK(table.text(2, 1) == "elm");
  const Table spelled({{.numbers = sizes, .text = {"1.50", "", ""}}});
  CHECK(spelled.number(0, 0) == 1.5);
  CHECK(spelled.text(0, 0) == "1.50");
  check_rejected([&] { Table({{.numbers = sizes}, {.text = {"oak"}}}); }, {"column 2 has 1 rows", "has 3"});
  check_rejected([&] { Table({{.numbers = sizes, .text = {"oak"}}}); }, {"3 numbers", "1 texts"});
}

TEST_CASE("identifiers, and the dates of a series, are left out with a notice, unless they are asked for") {
  const auto number = [](int row) { return std::to_string(10 + row); };
  const std::vector<std::tuple<std::string, std::function<std::string(int)>, std::string>> columns{
      {"day", [&](int row) { return "2020-01-" + number(row % 3); }, "dates"},
      {"day", [&](int row) { return number(row % 3) + ".01.2020"; }, "dates"},
      {"day", [&](int row) { return "Mar " + number(row % 3) + ", 2020"; }, "dates"},
      {"at", [&](int row) { return number(row % 3) + ":30"; }, "times"},
      {"name", [&](int row) { return "user" + number(row); }, "too many"},
      {"PassengerId", number, "numbers the rows"}};
  for (const auto& [name, cell, reason] : columns) {
    Listening listening;
    const Table table = beside_numbers(name, cell);
    const ModelOptions options{.cell = reason == "dates" || reason == "times" ? Cell::gru : Cell::none};
    CHECK(Model(listening.handle, table, options).network().architecture().inputs == 1);
    check_contains(listening.log, {name + "') is left out", reason});
    CHECK(Model(listening.handle, table, {.categorical = {name}}).network().architecture().inputs > 3);
  }
}

TEST_CASE("numbers in disguise are an error, and never categories") {
  for (const char* form : {"12%", "$3", "\u20AC3,50", "(4)", "1.5 kg", "EUR 61.50", "<0.5"})
    check_rejected([&] { Model(backend(), beside_numbers("c", [&](int /*row*/) { return form; })); },
                   {"line 2", "column 2", form});
  check_rejected(
      [] { Model(backend(), beside_numbers("c", [](int row) { return row < 20 ? "-" : "2.5"; })); },
      {"line 2", "'-'"});
  check_rejected(
      [] {
        Model(backend(), beside_numbers("c", [](int row) { return std::to_string(50 + row % 14) + " kg"; }));
      },
      {"'50 kg'"});
  const Table doors =
      beside_numbers("doors", [](int row) { return row % 4 == 3 ? "5more" : std::to_string(2 + row % 4); });
  check_rejected([&] { Model(backend(), doors); }, {"line 5", "'5more'", "`categorical`"});
  CHECK(Model(backend(), doors, {.categorical = {"doors"}}).network().architecture().inputs == 5);
}

TEST_CASE("classes keep their spelling, and two spellings of a word get a notice") {
  Listening listening;
  const Table table = table_of("tree,code\noak,007\nOak,007\npine,010\npine,010\n");
  Model model(listening.handle, table, {.categorical = {"code"}});
  fit(model, table, {.training = {.weight_decay = 0}});
  CHECK(model.predict(table).text(0, 0) == "007");
  CHECK(model.evaluate(table_of("tree,code\noak,7\npine,10\n")).accuracy == 1);
  check_contains(listening.log, {"'oak' and 'Oak' are taken as one"});
}

TEST_CASE("one value far from all the others gets a notice") {
  Listening listening;
  const Model model(listening.handle, beside_numbers("c", [](int row) {
                      return row == 7 ? "6366" : std::to_string(20 + row);
                    }));
  check_contains(listening.log, {"line 9, column 2", "6366", "from 20 to 43"});
}

TEST_CASE("a series whose labels of time run backwards is an error") {
  const Table table = beside_numbers("day", [](int row) { return "2020-W" + std::to_string(30 - row); });
  check_rejected([&] { Model(backend(), table, {.horizon = 1}).predict(table); }, {"'day'", "counts down"});
}

}  // namespace hf::test
