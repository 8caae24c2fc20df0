#include <numbers>

#include "hf/core/base/random.hpp"
#include "hf/equation/parser.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

/// With the variables x and t, and the field u.
struct Plane {
  Plane() {
    names.variables = {"x", "t"};
    names.meanings = {
        {"x", all.column(0)}, {"t", all.column(1)}, {"u", all.field(0, {})}, {"viscosity", all.number(3)}};
  }

  Expression parse(const std::string& text) { return parse_expression(text, names, all); }
  double value_of(const std::string& text, double x = 0.3, double t = 0.7) {
    const Expression root = parse(text);
    return all.evaluate({&root, 1}, Matrix{{x, t}})(0, 0);
  }
  std::string fault_in(const std::string& text) {
    return message_of([&] { parse_equation(text, names, all); });
  }

  Expressions all{2};
  Names names;
};

}  // namespace

TEST_CASE("expressions follow the usual rules of precedence" * doctest::test_suite("host")) {
  for (const auto& [text, value] :
       std::vector<std::pair<std::string, double>>{{"1 + 2 * 3 - 4 / 8", 6.5},
                                                   {"-2^2", -4},
                                                   {"2^3^2", 512},
                                                   {"2**-1", 0.5},
                                                   {"8 / 4 / 2 - 1 - 1", -1},
                                                   {"- - 1e1 * .5", 5},
                                                   {"(-t)^2", 0.49},
                                                   {"x^-2", 1 / 0.09},
                                                   {"π - pi + viscosity", 3},
                                                   {"2\u00a0·\u00a03 − 2×t", 4.6},
                                                   {"max(x, t) + min(x, t)", 1},
                                                   {"0 < x <= 0.3", 1},
                                                   {"x < 0.3", 0},
                                                   {"x >= 0.3 and t > 1 or t > x", 1},
                                                   {"x > t > 0", 0},
                                                   {"4 * atan2(x, x)", std::numbers::pi}}) {
    INFO(text);
    CHECK(Plane().value_of(text) == doctest::Approx(value).epsilon(1e-14));
  }
}

TEST_CASE("the derivative of every function agrees with a difference" * doctest::test_suite("host")) {
  Plane plane;
  for (const std::string text :
       {"sin(x * t)", "cos(x)", "tan(x)", "asin(x)", "acos(x)", "atan(x)", "sinh(x)", "cosh(x)", "tanh(x)",
        "exp(x) / x", "log(x)", "sqrt(x)", "abs(x - t)", "erf(x)", "x^x", "t^x - x^t", "atan2(x, x * x)",
        "min(x, t) * max(x * x, x)"}) {
    INFO(text);
    const double difference = (plane.value_of(text, 0.3 + 1e-6) - plane.value_of(text, 0.3 - 1e-6)) / 2e-6;
    CHECK(plane.value_of("diff(" + text + ", x)") == near(difference, 1e-8));
  }
  CHECK(plane.value_of("laplacian(x^3 * t^2)") == near(6 * 0.3 * 0.49, 1e-14));
  CHECK(plane.value_of("laplacian(x^3 * t^2, t, x)") == near(6 * 0.3 * 0.49 + 2 * 0.027, 1e-14));
  CHECK(plane.parse("u_xt") == plane.parse("diff(u_t, x)"));
}

TEST_CASE("a mistake gets a pointer to its character, and the name that was meant" *
          doctest::test_suite("host")) {
  CHECK(Plane().fault_in("u_t = viscocity * u_xx") ==
        "'viscocity' is not known; did you mean 'viscosity'?\n    u_t = viscocity * u_xx\n          ^");
  CHECK(Plane().fault_in("π * (x + 1 = u") == "expected ')'\n    π * (x + 1 = u\n               ^");
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"uxx = 0", "did you mean 'u_xx'"},
           {"U_t = 0", "did you mean 'u_t'"},
           {"u = sni(x)", "did you mean 'sin'"},
           {"u = ln(x)", "did you mean 'log'"},
           {"u_y = 0", "which are x, t"},
           {"u = 2x", "a product needs '*'"},
           {"u(x, t) = 0", "is no function"},
           {"u_t + u", "'=' and a right-hand side"},
           {"u = 1 = 2", "an operator or the end"},
           {"diff(u_xxx, t, t) = 0", "up to the order 4"},
           {"u' = 0", "one variable"},
           {"u = 1e999", "float64"},
           {"u = e^x", "exp("},
           {"diff((1 + (x > 0)) * u_x, x) = 0", "a jump has no derivative"},
           {"viscosity_x = u", "is a constant"},
           {"du/dt = 0", "diff(u, x)"},
           {"diff(u, y) = 0", "'y' is no variable"},
           {"u = \x1b[2J", "a number, a name or '('"},
           {"", "a number, a name or '('"},
           {std::string(101, '(') + "u", "nested up to 100"},
           {std::string(5000, '-') + "u = 0", "nested up to 100"},
           {std::string(20'001, ' '), "up to 20000 characters"}}) {
    const std::string message = Plane().fault_in(text);
    check_contains(message, {part});
    CHECK(message.find('\x1b') == std::string::npos);
  }
}

TEST_CASE("a long sum needs no deep stack, and derivatives that explode are refused" *
          doctest::test_suite("host")) {
  std::string sum = "x", nested = "x";
  for (int k = 0; k < 4000; ++k) sum += "+x*t";
  CHECK(Plane().value_of("diff(" + sum + ", x)") == near(1 + 4000 * 0.7, 1e-12));
  for (int k = 0; k < 40; ++k) nested = "laplacian(tan(" + nested + "), x, t)";
  check_contains(Plane().fault_in("u = " + nested), {"too large"});
}

TEST_CASE("random strings of tokens are parsed or refused" * doctest::test_suite("host")) {
  const std::vector<std::string> operands{"u",          "x",   "2",  "u_xt", "pi", "sin(t)",
                                          "diff(u, x)", ".5e", "u_", "\xff", ")"},
      joints{" + ", "*", "^", "/", "<", "-", " or ", "*(", ")*", ",", "'", "=", "*laplacian(", "+max("};
  Random random(0, Random::Use::probes);
  int parsed = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = operands[random.below(std::ssize(operands))];
    for (Index more = random.below(5); more > 0; --more) {
      text += joints[random.below(std::ssize(joints))];
      text += operands[random.below(std::ssize(operands))];
    }
    const std::string message = message_of([&] { Plane().parse(text); });
    parsed += message.ends_with('^') ? 0 : 1;
    CHECK((message.ends_with('^') || message == "(nothing was thrown)"));
  }
  CHECK(parsed > 300);
  CHECK(parsed < 2000);
}

}  // namespace hf::test
