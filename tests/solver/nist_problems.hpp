#pragma once

// The nonlinear regression problems of NIST's Statistical Reference Datasets. Their files hold the data, two
// starts and the certified parameters.

#include <array>
#include <complex>
#include <fstream>
#include <map>
#include <numbers>
#include <sstream>

#include "hf/hf.hpp"

namespace hf::test::nist {

/// The imaginary part of f(b + ih) is h f'(b), with no cancellation, so a model needs no Jacobian of its own.
using Number = std::complex<double>;
using Parameters = const std::vector<Number>&;
/// Only Nelson has the second predictor.
using Formula = Number (*)(Parameters b, double x, double second);

inline Number saturation(Parameters b, double x, double /*second*/) { return b[0] * (1.0 - exp(-b[1] * x)); }
inline Number chwirut(Parameters b, double x, double /*second*/) {
  return exp(-b[0] * x) / (b[1] + b[2] * x);
}

inline Number three_decays(Parameters b, double x, double /*second*/) {
  return b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x);
}

inline Number squared(Number z) { return z * z; }

inline Number two_peaks(Parameters b, double x, double /*second*/) {
  return b[0] * exp(-b[1] * x) + b[2] * exp(-squared((x - b[3]) / b[4])) +
         b[5] * exp(-squared((x - b[6]) / b[7]));
}

/// Two polynomials of one degree, of which the lower starts with 1.
inline Number rational(Parameters b, double x, double /*second*/) {
  const std::size_t degree = b.size() / 2;
  Number upper = b[0], lower = 1;
  for (std::size_t k = 1; k <= degree; ++k) {
    upper += b[k] * std::pow(x, k);
    lower += b[degree + k] * std::pow(x, k);
  }
  return upper / lower;
}

inline Number three_cycles(Parameters b, double x, double /*second*/) {
  const auto cycle = [&](Number period, Number of_cosine, Number of_sine) {
    const Number angle = 2 * std::numbers::pi * x / period;
    return of_cosine * cos(angle) + of_sine * sin(angle);
  };
  return b[0] + cycle(12, b[1], b[2]) + cycle(b[3], b[4], b[5]) + cycle(b[6], b[7], b[8]);
}

inline const std::map<std::string, Formula> formulas{
    {"Bennett5", [](Parameters b, double x, double) { return b[0] * pow(b[1] + x, -1.0 / b[2]); }},
    {"BoxBOD", saturation},
    {"Chwirut1", chwirut},
    {"Chwirut2", chwirut},
    {"DanWood", [](Parameters b, double x, double) { return b[0] * pow(x, b[1]); }},
    {"ENSO", three_cycles},
    {"Eckerle4",
     [](Parameters b, double x, double) { return b[0] / b[1] * exp(-0.5 * squared((x - b[2]) / b[1])); }},
    {"Gauss1", two_peaks},
    {"Gauss2", two_peaks},
    {"Gauss3", two_peaks},
    {"Hahn1", rational},
    {"Kirby2", rational},
    {"Lanczos1", three_decays},
    {"Lanczos2", three_decays},
    {"Lanczos3", three_decays},
    {"MGH09",
     [](Parameters b, double x, double) { return b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]); }},
    {"MGH10", [](Parameters b, double x, double) { return b[0] * exp(b[1] / (x + b[2])); }},
    {"MGH17",
     [](Parameters b, double x, double) { return b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]); }},
    {"Misra1a", saturation},
    {"Misra1b",
     [](Parameters b, double x, double) { return b[0] * (1.0 - 1.0 / squared(1.0 + b[1] * x / 2.0)); }},
    {"Misra1c",
     [](Parameters b, double x, double) { return b[0] * (1.0 - 1.0 / sqrt(1.0 + 2.0 * b[1] * x)); }},
    {"Misra1d", [](Parameters b, double x, double) { return b[0] * b[1] * x / (1.0 + b[1] * x); }},
    {"Nelson", [](Parameters b, double x, double second) { return b[0] - b[1] * x * exp(-b[2] * second); }},
    {"Rat42", [](Parameters b, double x, double) { return b[0] / (1.0 + exp(b[1] - b[2] * x)); }},
    {"Rat43",
     [](Parameters b, double x, double) { return b[0] / pow(1.0 + exp(b[1] - b[2] * x), 1.0 / b[3]); }},
    {"Roszman1", [](Parameters b, double x,
                    double) { return b[0] - b[1] * x - atan(b[2] / (x - b[3])) / std::numbers::pi; }},
    {"Thurber", rational}};

struct Regression {
  Formula formula;
  std::array<std::vector<double>, 2> starts{};
  std::vector<double> certified{};
  std::vector<std::array<double, 3>> rows{};  ///< The response, and then the predictors.

  Regression(const std::string& name, const std::string& path) : formula(formulas.at(name)) {
    constexpr int first_data_line = 61;
    std::ifstream file(path);
    std::string line;
    for (int number = 1; std::getline(file, line); ++number) {
      std::istringstream fields(line);
      std::array<double, 3> values{};
      std::string label, sign;
      if (number >= first_data_line && fields >> values[0] >> values[1]) {
        fields >> values[2];
        rows.push_back({name == "Nelson" ? std::log(values[0]) : values[0], values[1], values[2]});
      } else if (fields >> label >> sign >> values[0] >> values[1] >> values[2] && label[0] == 'b' &&
                 sign == "=") {
        starts[0].push_back(values[0]);
        starts[1].push_back(values[1]);
        certified.push_back(values[2]);
      }
    }
  }

  // A complex root or logarithm exists where the real one does not.
  LeastSquares problem() const {
    const auto residuals = [this](std::span<const double> x, std::span<double> result) {
      const std::vector<Number> b(x.begin(), x.end());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const Number value = formula(b, rows[i][1], rows[i][2]);
        result[i] = value.imag() == 0 ? value.real() - rows[i][0] : NAN;
      }
    };
    const auto jacobian = [this](std::span<const double> x, Matrix& result) {
      constexpr double h = 1e-60;
      for (Index j = 0; j < result.cols(); ++j) {
        std::vector<Number> b(x.begin(), x.end());
        b[j] += Number(0, h);
        for (Index i = 0; i < result.rows(); ++i)
          result(i, j) = formula(b, rows[i][1], rows[i][2]).imag() / h;
      }
    };
    return {std::ssize(rows), residuals, jacobian};
  }

  /// Of the parameter that agrees least.
  double digits(const std::vector<double>& found) const {
    double worst = 0;
    for (std::size_t k = 0; k < found.size(); ++k)
      worst = std::max(worst, std::abs(found[k] / certified[k] - 1));
    return -std::log10(worst);
  }
};

}  // namespace hf::test::nist
