#include <cmath>

#include "tests/cli/shell.hpp"

namespace hf::test {
namespace {

const std::string cooling = R"toml(fields = ["u"]
periodic = []
[domain]
t = [0, 2]
[unknowns]
k = 1.0
[[condition]]
equation = "u_t = -k * u"
[[condition]]
points = "measured.csv"
equation = "u = reading"
)toml";

std::string write_cooling(const Folder& folder, const std::string& text = cooling) {
  folder.write("measured.csv", "t,note,reading\n0,<b>,8\n0.5,lost,\n1,,4\n2,,2\n");
  return folder.write("cooling.toml", text);
}

}  // namespace

TEST_CASE("solve finds an unknown, and its model predicts fields and derivatives") {
  const Folder folder;
  const std::string model = folder.path("model");
  const Json result = result_of("solve " + write_cooling(folder) + " --tolerance 1e-5 --points 60 --out " +
                                model + " --report " + folder.path("page.html"));
  CHECK(number(result, "/unknowns/k") == near(std::log(2), 1e-3));
  CHECK(result["solved"] == true);
  CHECK(result["conditions"][1]["place"] == "at 3 points");
  check_contains(folder.read("page.html"), {"Residual of u_t = -k * u", "<svg"});
  check_contains(shell("hfopt info " + model).out, {"u_t = -k * u, inside", "k = 0.69"});

  const Table answers = table_of(hfopt("predict " + model + " " + folder.write("new.csv", "t\n1.5\n") +
                                       " --derivative 'u_t;diff(u, t, t)'")
                                     .out);
  CHECK(answers.name(2) == "diff(u, t, t)");
  for (Index order = 0; order < 3; ++order)
    CHECK(answers.number(0, order) == near(std::sqrt(8) * std::pow(-std::log(2), order), 1e-2));
}

TEST_CASE("a solve that falls short says so, with a status of its own, and draws what it has") {
  const Folder folder;
  const Outcome outcome = hfopt("solve examples/equations/burgers.toml --updates 1 --hidden 3 --report " +
                                folder.path("page.html"));
  CHECK(outcome.status == 3);
  check_contains(outcome.out, {"NOT SOLVED"});
  check_contains(folder.read("page.html"), {"Not solved", "h1v1h-1z"});
}

TEST_CASE("a file of equations is read as editors save it, and never overwritten") {
  const Folder folder;
  const auto loss_of = [&](const std::string& text) {
    return Json::parse(
        hfopt("solve " + write_cooling(folder, text) + " --updates 0 --json").out)["conditions"];
  };
  std::string windows = "\xEF\xBB\xBF", wide = "\xFF\xFE";
  for (const char c : cooling) {
    windows += c == '\n' ? "\r\n" : std::string(1, c);
    wide += {c, '\0'};
  }
  CHECK(loss_of(windows) == loss_of(cooling));
  CHECK(loss_of(wide) == loss_of(cooling));
  for (const char* input : {"cooling.toml", "measured.csv"})
    check_contains(hfopt("solve " + write_cooling(folder) + " --history " + folder.path(input)).err,
                   {"would overwrite"});
}

TEST_CASE("a mistake in a file of equations is named with its place") {
  const Folder folder;
  for (const auto& [right, wrong, message] : std::vector<std::array<std::string, 3>>{
           {"fields", "feilds", "line 1: there is no key 'feilds' here; did you mean 'fields'?"},
           {"[0, 2]", "[0, 2", "not TOML"},
           {"[domain]", "[;]", "not TOML"},
           {"[domain]", "[domain]\né = 1", "not TOML"},
           {"[0, 2]", "2", "line 4: expected a variable's range"},
           {"1.0", "nan", "line 6: expected a finite number"},
           {"-k * u", "-k * uu", "condition 1: 'uu' is not known"},
           {"measured.csv", "missing.csv", "missing.csv"}}) {
    std::string text = cooling;
    const Outcome outcome =
        hfopt("solve " + write_cooling(folder, text.replace(text.find(right), right.size(), wrong)));
    CHECK(outcome.status == 2);
    check_contains(outcome.err, {message});
  }
}

}  // namespace hf::test
