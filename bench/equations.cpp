// The time to a relative L2 error on eight differential equations, with default options. The error is taken
// at 10,000 random points. bench/peers/equations.py states the same problems for the peers.

#include <cmath>
#include <numbers>
#include <numeric>

#include "bench/python.hpp"
#include "hf/core/base/random.hpp"

namespace hf::bench {
namespace {

using std::numbers::pi;
using Point = std::span<const double>;
using Values = std::vector<double>;

struct Benchmark {
  std::string name;
  double level;  ///< The error that is timed.
  std::vector<std::pair<double, double>> box;
  std::vector<std::string> variables;
  Equations equations;  ///< Without their domain.
  std::function<Values(Point)> exact;
};

/// Cole and Hopf's integrals, by the trapezoidal rule.
Values burgers_solution(Point p) {
  constexpr double viscosity = 0.01 / pi;
  constexpr int nodes = 4001;
  Values exponents(nodes), sines(nodes);
  for (int k = 0; k < nodes; ++k) {
    const double node = 24.0 * k / (nodes - 1) - 12, y = p[0] - std::sqrt(4 * viscosity * p[1]) * node;
    exponents[k] = -std::cos(pi * y) / (2 * pi * viscosity) - node * node;
    sines[k] = std::sin(pi * y);
  }
  double weighted = 0, total = 0;
  const double largest = std::ranges::max(exponents);
  for (int k = 0; k < nodes; ++k) {
    const double weight = std::exp(exponents[k] - largest);
    weighted += weight * sines[k], total += weight;
  }
  return {-weighted / total};
}

/// On the unit cube, with a solution g that is a sum of one term for each variable. In the term, # stands for
/// that.
Benchmark poisson_in(int dimensions, double level, const std::string& term, const std::string& equation,
                     double (*exact_term)(double)) {
  Benchmark problem{fmt::format("poisson{}", dimensions), level, {}, {}, {{"u"}, {}, {}}, [=](Point p) {
                      return Values{std::transform_reduce(p.begin(), p.end(), 0.0, std::plus(), exact_term)};
                    }};
  std::vector<Faces> walls;
  std::vector<std::string> terms;
  for (int k = 1; k <= dimensions; ++k) {
    problem.box.emplace_back(0, 1);
    walls.push_back({problem.variables.emplace_back(fmt::format("x{}", k)), {0, 1}});
    terms.push_back(std::string(term).replace(term.find('#'), 1, problem.variables.back()));
  }
  problem.equations.constants = {{"g", fmt::format("{}", fmt::join(terms, " + "))}};
  problem.equations.conditions = {{equation}, {"u = g", walls}};
  return problem;
}

Benchmark kovasznay() {
  const double rate = 20 - std::sqrt(400 + 4 * pi * pi);
  const std::vector<Faces> walls{{"x", {-0.5, 1}}, {"y", {-0.5, 1.5}}};
  return {"kovasznay",
          1e-5,
          {{-0.5, 1}, {-0.5, 1.5}},
          {"x", "y"},
          {.fields = {"u", "v", "p"},
           .domain = {},
           .conditions = {{"u * u_x + v * u_y + p_x = laplacian(u) / 40"},
                          {"u * v_x + v * v_y + p_y = laplacian(v) / 40"},
                          {"u_x + v_y = 0"},
                          {"u = 1 - e * cos(2 * pi * y)", walls},
                          {"v = rate / (2 * pi) * e * sin(2 * pi * y)", walls},
                          {"p = (1 - e^2) / 2", walls}},
           .constants = {{"rate", rate}, {"e", "exp(rate * x)"}}},
          [rate](Point p) {
            const double e = std::exp(rate * p[0]);
            return Values{1 - e * std::cos(2 * pi * p[1]), rate / (2 * pi) * e * std::sin(2 * pi * p[1]),
                          (1 - e * e) / 2};
          }};
}

std::vector<Benchmark> benchmarks() {
  using std::sin, std::cos;
  const auto of_u = [](std::vector<Condition> conditions, std::vector<std::string> periodic = {}) {
    return Equations{{"u"}, {}, std::move(conditions), std::move(periodic)};
  };
  return {
      {"poisson2",
       1e-5,
       {{0, 1}, {0, 1}},
       {"x", "y"},
       of_u({{"laplacian(u) = -2 * pi^2 * sin(pi * x) * sin(pi * y)"},
             {"u = 0", {{"x", {0, 1}}, {"y", {0, 1}}}}}),
       [](Point p) { return Values{sin(pi * p[0]) * sin(pi * p[1])}; }},
      poisson_in(5, 1e-5, "cos(pi * #)", "laplacian(u) = -pi^2 * g",
                 [](double x) { return std::cos(pi * x); }),
      {"heat",
       1e-5,
       {{0, 1}, {0, 1}},
       {"x", "t"},
       of_u({{"u_t = u_xx / 4"}, {"u = sin(pi * x)", {{"t", {0}}}}, {"u = 0", {{"x", {0, 1}}}}}),
       [](Point p) { return Values{sin(pi * p[0]) * std::exp(-pi * pi * p[1] / 4)}; }},
      {"helmholtz",
       1e-5,
       {{-1, 1}, {-1, 1}},
       {"x", "y"},
       of_u({{"laplacian(u) + u = (1 - 17 * pi^2) * sin(pi * x) * sin(4 * pi * y)"},
             {"u = 0", {{"x", {-1, 1}}, {"y", {-1, 1}}}}}),
       [](Point p) { return Values{sin(pi * p[0]) * sin(4 * pi * p[1])}; }},
      {"convection",
       1e-5,
       {{0, 2 * pi}, {0, 1}},
       {"x", "t"},
       of_u({{"u_t + 40 * u_x = 0"}, {"u = sin(x)", {{"t", {0}}}}}, {"x"}),
       [](Point p) { return Values{sin(p[0] - 40 * p[1])}; }},
      {"wave",
       1e-3,
       {{0, 1}, {0, 1}},
       {"x", "t"},
       of_u({{"u_tt = 4 * u_xx"},
             {"u = sin(pi * x) + sin(5 * pi * x) / 2", {{"t", {0}}}},
             {"u_t = 0", {{"t", {0}}}},
             {"u = 0", {{"x", {0, 1}}}}}),
       [](Point p) {
         return Values{sin(pi * p[0]) * cos(2 * pi * p[1]) + sin(5 * pi * p[0]) * cos(10 * pi * p[1]) / 2};
       }},
      {"burgers",
       1e-3,
       {{-1, 1}, {0, 1}},
       {"x", "t"},
       of_u({{"u_t + u * u_x = 0.01 / pi * u_xx"},
             {"u = -sin(pi * x)", {{"t", {0}}}},
             {"u = 0", {{"x", {-1, 1}}}}}),
       burgers_solution},
      kovasznay()};
}

class ErrorMeter {
 public:
  explicit ErrorMeter(const Benchmark& problem) : table_(draw(problem)) {}

  double of(const Model& model) const {
    const Table answers = model.predict(table_);
    double error = 0, size = 0;
    for (Index row = 0; row < answers.rows(); ++row) {
      for (Index col = 0; const double value : exact_[row])
        error += std::pow(answers.number(row, col++) - value, 2), size += value * value;
    }
    return std::sqrt(error / size);
  }

 private:
  Table draw(const Benchmark& problem) {
    Random random(12345, Random::Use::probes);
    Matrix points(10'000, std::ssize(problem.box));
    for (Index row = 0; row < points.rows(); ++row) {
      for (Index col = 0; const auto& [low, high] : problem.box)
        points(row, col++) = low + (high - low) * random.uniform();
      exact_.push_back(problem.exact({&points(row, 0), problem.box.size()}));
    }
    return Table(points, problem.variables);
  }

  std::vector<Values> exact_;
  Table table_;
};

/// The clock stands still while the error is measured.
Results solve_once(const BackendHandle& backend, const Benchmark& problem, const ErrorMeter& meter,
                   SolveOptions options, double seconds, bool shows_updates) {
  Equations equations = problem.equations;
  for (std::size_t k = 0; const auto& [low, high] : problem.box)
    equations.domain.push_back({problem.variables[k++], low, high});
  Results row{{"equation", problem.name}, {"method", "hfopt"}, {"seed", options.seed}};
  double off_the_clock = 0;
  options.max_seconds = std::numeric_limits<double>::max();
  options.callback = [&](const Update& update, const std::function<Model()>& best_model) {
    const double now = update.seconds - off_the_clock;
    off_the_clock += seconds_of([&] {
      if (row.contains("seconds") && !shows_updates) return;
      const double error = meter.of(best_model());
      if (error <= problem.level && !row.contains("seconds"))
        row.update({{"seconds", now}, {"updates", update.number}});
      if (shows_updates)
        fmt::print(stderr,
                   "{:5} {:7.3f} s {:6} products  damping {:.1e}  ratio {:5.2f}  step {:.2f}  loss {:.2e}  "
                   "error {:.2e}\n",
                   update.number, now, update.products, update.damping, update.reduction_ratio,
                   update.step_length, update.loss, error);
    });
    return now >= seconds ? Next::stop : Next::proceed;
  };
  const Solution solution = solve(backend, equations, options);
  row.update({{"error", meter.of(solution.model)}});
  return row;
}

/// A run that did not reach the level counts as infinite.
double median_for(const Results& rows, const std::string& equation, const std::string& method,
                  const std::string& field) {
  std::vector<double> values;
  for (const Results& row : rows) {
    if (row["equation"] == equation && row["method"] == method)
      values.push_back(row.value(field, double{INFINITY}));
  }
  return values.empty() ? NAN : median(values);
}

}  // namespace

Results race_on_equations(const Settings& settings) {
  const BackendHandle backend = make_backend(settings.backend);
  const Index runs = settings.runs.value_or(3);
  const double seconds = settings.seconds.value_or(10);
  std::vector<Benchmark> all = benchmarks();
  if (!settings.only.empty())
    all.push_back(poisson_in(100, 1e-2, "#^2", "laplacian(u) = 200", [](double x) { return x * x; }));
  Results rows = Results::array();
  fmt::print(
      "medians of {} runs of {} s; the peer is dense Gauss-Newton with geodesic acceleration\n{:<11} {:>6} "
      "{:>8} {:>8} {:>8} {:>9} {:>8} {:>8} {:>7}\n",
      runs, seconds, "equation", "level", "seconds", "updates", "error", "peer's s", "updates", "error",
      "ratio");
  for (const Benchmark& problem : all) {
    if (!settings.wants(problem.name)) continue;
    // The last is there to show a net of a million parameters, which the peer has no memory for.
    const bool is_large = problem.box.size() == 100;
    const ErrorMeter meter(problem);
    for (Index seed = 0; seed < runs; ++seed) {
      const SolveOptions options{
          .seed = static_cast<std::uint64_t>(seed),
          .hidden = is_large ? std::vector<Index>{768, 768, 512} : std::vector<Index>()};
      rows.push_back(solve_once(backend, problem, meter, options, seconds, settings.shows_updates));
    }
    if (settings.runs_peer && !is_large) {
      const Results theirs =
          PythonScript(settings, "equations_jax.py")
              .run({problem.name, "--backend", std::string(to_string(settings.backend.device)), "--runs",
                    std::to_string(runs), "--seconds", fmt::format("{}", seconds), "--goals",
                    fmt::format("{}", problem.level)});
      rows.insert(rows.end(), theirs.begin(), theirs.end());
    }
    const auto of = [&](const char* method, const char* field) {
      return median_for(rows, problem.name, method, field);
    };
    fmt::print("{:<11} {:>6.0e} {:>8.3f} {:>8} {:>8.1e} {:>9.3f} {:>8} {:>8.1e} {:>7.2f}\n", problem.name,
               problem.level, of("hfopt", "seconds"), of("hfopt", "updates"), of("hfopt", "error"),
               of("geodesic", "seconds"), of("geodesic", "updates"), of("geodesic", "error"),
               of("geodesic", "seconds") / of("hfopt", "seconds"));
    std::fflush(stdout);
  }
  return rows;
}

}  // namespace hf::bench
