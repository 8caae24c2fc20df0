// What users stored with a release opens, whole, in this version.

#include <cmath>

#include "tests/cli/shell.hpp"

namespace hf::test {
namespace {

struct ReleasedModel {
  std::string name, table;
  std::string network;  ///< As `hfopt info` describes it.
  Index updates;        ///< 0 if the file holds no run.

  std::string path() const { return "tests/released/" + name + ".safetensors"; }
};

const std::vector<ReleasedModel> released_models{
    {"tuning", "tables/concrete.csv", "153 parameters in f32", 10},
    {"finished", "tables/concrete.csv", "153 parameters in f32", 120},
    {"low-rank", "tables/concrete.csv", "81 parameters in f64", 5},
    {"adam", "tables/concrete.csv", "81 parameters in f32", 5},
    {"classes", "tables/penguins.csv", "115 parameters in f32", 8},
    {"two-targets", "tables/ENB2012_data.csv", "90 parameters in f32", 0},
    {"forecast", "sequences/sunspots_yearly.csv", "127 parameters in f32", 6}};

}  // namespace

TEST_CASE("the models of version 0.1 open") {
  for (const ReleasedModel& model : released_models)
    check_contains(shell("hfopt info " + model.path()).out, {model.network});
}

TEST_SUITE("data") {
  TEST_CASE("the models of version 0.1 give the predictions that they gave") {
    for (const ReleasedModel& model : released_models) {
      CAPTURE(model.name);
      const Table expected = read_table("tests/released/" + model.name + ".csv"),
                  answers = table_of(hfopt("predict " + model.path() + " " + data_file(model.table)).out);
      REQUIRE(expected.rows() == 40);
      REQUIRE(answers.cols() == expected.cols());
      for (Index col = 0; col < expected.cols(); ++col) {
        CHECK(answers.name(col) == expected.name(col));
        for (Index row = 0; row < expected.rows(); ++row) {
          if (std::isnan(expected.number(row, col))) {
            CHECK(answers.text(row, col) == expected.text(row, col));
          } else {
            CHECK(answers.number(row, col) == near(expected.number(row, col), 1e-5));
          }
        }
      }
    }
  }

  TEST_CASE("the checkpoints of version 0.1 go on with their weights, flags, history and updates") {
    for (const ReleasedModel& model : released_models) {
      if (model.updates == 0) continue;
      CAPTURE(model.name);
      const Folder folder;
      const auto history_after = [&](Index updates) {
        result_of("train " + data_file(model.table) + " --resume " + model.path() + " --updates " +
                  std::to_string(updates) + " --history " + folder.path("history") + " --out " +
                  folder.path("model"));
        return folder.read("history");
      };
      const std::string stored = history_after(model.updates);
      CHECK(table_of(stored).rows() == model.updates);
      CHECK(load_model(backend(), folder.path("model")).network().parameters() ==
            load_model(backend(), model.path()).network().parameters());

      const std::string longer = history_after(model.updates + 3);
      CHECK(longer.starts_with(stored));
      CHECK(table_of(longer).rows() == model.updates + (model.name == "finished" ? 0 : 3));
      Json flags = Json::parse(saved_note(model.path()));
      flags["flags"]["updates"] = std::to_string(model.updates + 3);
      CHECK(Json::parse(saved_note(folder.path("model"))) == flags);
    }
  }
}

}  // namespace hf::test
