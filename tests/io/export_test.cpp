// Exported C, compiled by the machine's own cc and loaded into this program.

#include <dlfcn.h>

#include "hf/plan/join.hpp"
#include "hf/table/dates.hpp"
#include "tests/cli/shell.hpp"
#include "tests/model/varied_models.hpp"
#include "tests/net/custom_parts.hpp"
#include "tests/net/random_problem.hpp"

namespace hf::test {
namespace {

const std::string strict_cc = "cc -std=c99 -Wall -Wextra -Werror -pedantic -Wshadow -Wconversion ";

class CompiledModel {
 public:
  explicit CompiledModel(const std::string& source) {
    const std::string library = folder_.path("model.so");
    const Outcome outcome =
        shell(strict_cc + "-shared -fPIC " + folder_.write("model.c", source) + " -lm -o " + library);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    library_.reset(dlopen(library.c_str(), RTLD_NOW));
    REQUIRE(library_);
    constexpr std::string_view marker = "#define HFOPT_STATES ";
    states = std::stol(source.substr(source.find(marker) + marker.size()));
  }

  template <class... Pointers>
  void call(const std::string& name, Pointers... arguments) const {
    void* function = dlsym(library_.get(), ("hfopt_" + name).c_str());
    REQUIRE(function != nullptr);
    reinterpret_cast<void (*)(Pointers...)>(function)(arguments...);
  }

  /// The predictions and the stacked Jacobians. A recurrent model takes the rows as one sequence.
  std::pair<Matrix, Matrix> run(Matrix inputs, Index outputs, Matrix measured = {}) const {
    Matrix predictions(inputs.rows(), outputs), jacobian(inputs.rows() * outputs, inputs.cols()),
        state(1, states), linearised(outputs + states, inputs.cols() + states);
    if (states > 0) call("reset", state.data());
    for (Index row = 0; row < inputs.rows(); ++row) {
      double *const x = &inputs(row, 0), *const y = &predictions(row, 0);
      if (states == 0) {
        call("jacobian", x, linearised.data());
        call("predict", x, y);
      } else {
        call("step_jacobian", state.data(), x, linearised.data());
        measured.rows() == 0 ? call("step", state.data(), x, y)
                             : call("warm_up", state.data(), x, &measured(row, 0), y);
      }
      for (Index k = 0; k < outputs; ++k)
        std::copy_n(&linearised(k, 0), inputs.cols(), &jacobian(row * outputs + k, 0));
    }
    return {predictions, jacobian};
  }

  Index states = 0;

 private:
  Folder folder_;
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

/// The table's cells as the exported code takes them. An unseen word becomes -1.
Matrix raw_inputs(const Model& model, const Table& table) {
  const std::vector<ModelInput> inputs = model.inputs();
  Matrix numbers(table.rows(), std::ssize(inputs));
  for (Index row = 0; row < numbers.rows(); ++row) {
    for (Index k = 0; k < numbers.cols(); ++k) {
      const Index col = column_named(table, inputs[k].name);
      const std::string text = table.text(row, col);
      double& number = numbers(row, k) = table.number(row, col);
      if (!std::isnan(number) || text.empty()) continue;
      const auto category = std::ranges::find(inputs[k].categories, text, &NamedNumber::name);
      number = category != inputs[k].categories.end() ? category->value
                                                      : parse_date(text, "%Y-%m-%d").value_or(-1);
    }
  }
  return numbers;
}

void check_same(const Matrix& actual, const Matrix& expected, double tolerance = 1e-8) {
  REQUIRE(actual.rows() * actual.cols() == expected.rows() * expected.cols());
  for (Index k = 0; k < actual.rows() * actual.cols(); ++k)
    CHECK(actual.data()[k] == doctest::Approx(expected.data()[k]).epsilon(tolerance));
}

void check_export(const TriedModel& tried, double tolerance = 1e-8) {
  const auto& [model, table] = tried;
  const auto [predictions, jacobian] =
      CompiledModel(to_c(model)).run(raw_inputs(model, table), std::ssize(model.outputs()));
  check_same(predictions, predicted_numbers(model, table), tolerance);
  check_same(jacobian, model.jacobian(table), tolerance);
}

}  // namespace

TEST_SUITE_BEGIN("host");

TEST_CASE("exported C computes a default regression and classifiers, with their Jacobians") {
  check_export(mixed_model({"y"}));
  check_export(mixed_model({"kind"}));
  check_export(mixed_model({"hot", "wet"}));
}

TEST_CASE("exported C computes an ensemble with a linear bypass") {
  TriedModel tried = mixed_model({"y"});
  const Index inputs = tried.model.network().architecture().inputs;
  std::vector<WeightedNet> members;
  for (const Architecture& each :
       {mlp({inputs, 4, 3, 1}, gelu()), mlp({inputs, 1}), mlp({inputs, 5, 1}, sine())})
    members.push_back({each, Network(backend(), each).parameters(), std::to_string(members.size()), 1.0 / 3});
  const WeightedNet joined = join(members);
  tried.model.network() = Network(backend(), joined.architecture, {.dtype = DType::f64});
  tried.model.network().set_parameters(joined.parameters);
  check_export(tried);
}

TEST_CASE("exported C computes a periodic solution") { check_export(wave_model()); }

TEST_CASE("exported C steps through a trained GRU in f32") {
  const Table table(rows_of(smooth_truth, 60, 3, 0.1, 1));
  Model model(backend(), table, {.hidden = {6}, .loss = huber_loss(), .cell = Cell::gru});
  fit(model, table, {.training = {.max_updates = 3}});
  check_export({std::move(model), table}, 1e-5);
}

TEST_CASE("exported C has a simulation's delays and sums, and reads the outputs of its warm-up") {
  auto [model, table] = simulating_model();
  Matrix measured(table.rows(), 2);
  for (Index k = 0; k < 2 * table.rows(); ++k) measured(k / 2, k % 2) = table.number(k / 2, 2 + k % 2);
  const Matrix inputs = raw_inputs(model, table);
  check_same(CompiledModel(to_c(model)).run(inputs, 2, measured).first, predicted_numbers(model, table));
  check_export({std::move(model), Table(inputs, {"u", "v"})});
}

TEST_CASE("exported C linearises a step by its inputs and its state") {
  constexpr double step = 1e-6;
  const CompiledModel compiled(to_c(simulating_model().model));
  const Index size = 2 + compiled.states;
  // A point is the inputs and then the state, and its image the outputs and then the next state.
  const auto image_of = [&](Matrix point) {
    const std::array inputs{point(0, 0), point(0, 1)};
    compiled.call("step", &point(0, 2), inputs.data(), point.data());
    return point;
  };
  Matrix point = random_matrix(1, size, 1), jacobian(size, size), differences(size, size);
  point(0, size - 1) = 20;  // The number of steps so far.
  compiled.call("step_jacobian", &point(0, 2), point.data(), jacobian.data());
  for (Index col = 0; col < size; ++col) {
    for (const double sign : {1, -1}) {
      Matrix moved = point;
      moved(0, col) += sign * step;
      moved = image_of(moved);
      for (Index row = 0; row < size; ++row) differences(row, col) += sign * moved(0, row) / (2 * step);
    }
  }
  check_same(jacobian, differences, 1e-7);
  CHECK(jacobian(size - 1, size - 1) == 0);  // Otherwise the system could not be stabilised.
}

TEST_CASE("exported C computes random graphs of every cell and activation") {
  const BackendHandle handle = backend();
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    RandomProblem problem(seed);
    for (Layer& layer : problem.architecture.layers) {
      if (layer.activation == snake() || layer.activation == gated_ring()) layer.activation = exponential();
    }
    const Network net = problem.network(handle);
    INFO("seed ", seed, ": ", to_string(net.architecture()));
    const Matrix inputs = random_matrix(3, net.architecture().inputs, seed), expected = net.predict(inputs);
    const auto [predictions, jacobian] = CompiledModel(to_c(net)).run(inputs, expected.cols());
    check_same(predictions, expected);
    check_same(jacobian, net.jacobian(inputs));
  }
}

TEST_CASE("names and labels stay text in exported C") {
  const std::vector<std::string> labels{"a*/b",           "/*c/*/",   "d\"e'",  "f\\",
                                        "g?\?/",          "h*\\\n/i", "größe",  "j\xE2\x80\xAEk",
                                        "l\xFF\r\x1B[0m", "{}%s",     "hfopt_m"};
  std::vector<TableColumn> columns;
  const Matrix numbers = random_matrix(3 * std::ssize(labels), 1, 1);
  std::vector<std::string> words(numbers.rows());
  for (Index row = 0; row < numbers.rows(); ++row) words[row] = labels[row % std::ssize(labels)];
  columns.reserve(labels.size() + 2);
  for (const std::string& label : labels) columns.push_back({label, numbers});
  columns.push_back({"kind?\?/", {}, words});
  columns.push_back({"*/", {}, words});
  const Table table(columns);
  Model model(backend(), table, {.hidden = {2}, .network = {.dtype = DType::f64}});
  check_contains(to_c(model, "other"), {R"("a*\/b")", R"("d\"e'")", R"("g?\?/")", R"("h*\\\n/i")",
                                        "\"größe\"", "\"j\\u202ek\"", "\"hfopt_m\""});
  check_export({std::move(model), table});
}

TEST_CASE("what C cannot express is refused") {
  check_rejected([] { to_c(Network(backend(), mlp({2, 3, 1}, snake()))); }, {"'snake'", "of your own"});
  check_rejected([] { to_c(Model(backend(), Table(random_matrix(100, 1, 1)), {.horizon = 2})); },
                 {"a forecast cannot be exported", "baseline"});
  for (const char* prefix : {"", "2nd", "a-b", "é"})
    check_rejected([&] { to_c(Network(backend(), mlp({2, 1})), prefix); }, {"the prefix must"});
}

TEST_CASE("the command exports two models that one program can call") {
  const Folder folder;
  folder.write("line.csv", "x,y\n0.5,2\n1.5,5\n2.5,8\n3.5,11\n");
  folder.write("main.c", R"(#include <stdio.h>
#include "first.c"
#include "second.c"
int main(void) {
  double x[SECOND_INPUTS] = {2}, y[HFOPT_OUTPUTS], slope[1];
  hfopt_predict(x, y);
  second_jacobian(x, slope);
  return printf("%.2f %.2f", y[0], slope[0]) < 0;
})");
  const Outcome outcome = shell("set -e; cd " + folder.path("") + R"(
      hfopt train line.csv --hidden 0 --loss squared --weight-decay 0 --backend cpu --out line >&2
      hfopt export line --c > first.c
      hfopt export line --c --prefix second > second.c
      )" + strict_cc + "-O2 main.c -lm && ./a.out");
  CHECK_MESSAGE(outcome.out == "6.50 3.00", outcome.err);
  const auto built = [&](const std::string& command) {
    return shell("cd " + folder.path("") + " && " + command);
  };
  const Outcome linked = built(
      "cc -c first.c second.c && c++ -x c++ -Wall -Werror -DHFOPT_HEADER -DSECOND_HEADER main.c "
      "-x none first.o second.o -o linked && ./linked");
  CHECK_MESSAGE(linked.out == "6.50 3.00", linked.err);
  check_contains(built("cc -Ofast -c first.c").err, {"without -ffast-math"});
  const Outcome vague = shell("hfopt export " + folder.path("line"));
  CHECK(vague.status == 2);
  check_contains(vague.err, {"--c"});
}

TEST_SUITE_END();

}  // namespace hf::test
