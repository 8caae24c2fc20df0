// Fits a decay, amplitude * exp(-t / lifetime) + background, whose parameters differ by 15 orders of
// magnitude.

#include <cmath>
#include <cstdio>

#include <hf/hf.hpp>

int main() {
  constexpr hf::Index count = 50;
  const auto time_of = [](hf::Index i) { return 2e-10 * static_cast<double>(i); };
  const auto measured = [&](hf::Index i) { return 4e6 * std::exp(-time_of(i) / 2.5e-9) + 300; };

  const hf::LeastSquares decay{.residual_count = count,
                               .residuals =
                                   [&](std::span<const double> x, std::span<double> residuals) {
                                     for (hf::Index i = 0; i < count; ++i)
                                       residuals[i] =
                                           x[0] * std::exp(-time_of(i) / x[1]) + x[2] - measured(i);
                                   },
                               .jacobian =
                                   [&](std::span<const double> x, hf::Matrix& jacobian) {
                                     for (hf::Index i = 0; i < count; ++i) {
                                       jacobian(i, 0) = std::exp(-time_of(i) / x[1]);
                                       jacobian(i, 1) = x[0] * jacobian(i, 0) * time_of(i) / (x[1] * x[1]);
                                       jacobian(i, 2) = 1;
                                     }
                                   }};

  std::vector<double> x{1e6, 1e-8, 0};
  const hf::DerivativeCheck check = hf::check_derivatives(decay, x);
  const hf::Summary summary = hf::minimize(hf::make_backend(), decay, x);
  std::printf("%samplitude %.8g, lifetime %.8g, background %.8g: %s after %ld updates\n",
              check.report.c_str(), x[0], x[1], x[2], std::string(hf::to_string(summary.stop)).c_str(),
              summary.updates);
  return check.passed && std::abs(x[1] / 2.5e-9 - 1) < 1e-9 && std::abs(x[2] - 300) < 1e-5 ? 0 : 1;
}
