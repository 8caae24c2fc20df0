#include "hf/net/check_derivatives.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/random.hpp"
#include "hf/core/require.hpp"
#include "hf/net/evaluator.hpp"
#include "hf/net/gauss_newton.hpp"
#include "hf/net/loss_head.hpp"
#include "hf/net/upload.hpp"
#include "hf/solver/vectors.hpp"

namespace hf {
namespace {

/// `noise` is what rounding alone may leave between the two. Where both are so small that it would decide
/// the check, the error is measured against a size at which it cannot. NaN gives infinity.
double relative_error(double a, double b, double noise, double tolerance) {
  if (a == b) return 0;
  const double error = std::abs(a - b) / std::max({std::abs(a), std::abs(b), noise / tolerance});
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

/// The analytic and the numerical derivatives of one float64 net on one batch.
class Differences {
 public:
  Differences(const NetworkState& net, const Batch& batch, const DerivativeCheckOptions& options)
      : net_(net),
        batch_(batch),
        tolerance_(options.tolerance),
        vectors_(net.backend),
        random_(options.seed, Random::Use::probes),
        evaluator_(net.backend, net.layout, chunk_rows_for(net.backend, net.layout, batch, {}), batch.steps),
        curvature_(net.backend, net.layout, batch, chunk_rows_for(net.backend, net.layout, batch, {})),
        trace_(net.backend, net.layout, batch.inputs.rows, batch.steps, Slopes::dropped),
        losses_(net.backend, DType::f64, batch.inputs.rows, 1),
        point_(net.layout.make_vector(net.backend)),
        gradient_(net.layout.make_vector(net.backend)) {
    const double typical =
        std::sqrt(vectors_.squared_norm(net.parameters) / static_cast<double>(net.layout.flat_size()));
    step_ = options.step * (typical > 0 ? typical : 1);
    loss_ = evaluator_.gradient(net.parameters, batch, gradient_, {});
    curvature_.linearize(net.parameters);
  }

  Buffer random_direction(ParameterRange range) {
    std::vector<double> flat(net_.layout.flat_size());
    std::generate_n(flat.begin() + range.first, range.count, [&] { return random_.normal(); });
    Buffer direction = net_.layout.make_vector(net_.backend);
    net_.layout.write(net_.backend, flat, direction);
    return direction;
  }

  double gradient_error(const Tensor& u) {
    const auto loss_at = [&](double length) { return evaluator_.loss(moved(length, u), batch_); };
    const double numerical = (loss_at(step_) - loss_at(-step_)) / (2 * step_);
    return relative_error(vectors_.dot(gradient_, u), numerical, rounding * std::abs(loss_) / step_,
                          tolerance_);
  }

  /// u'Gv is (Ju)'(HJv) / cases. Ju is the change in the outputs along u, and HJv is the change along v in
  /// the loss's gradient with respect to the outputs, so neither needs a sweep but the forward one.
  double curvature_error(const Tensor& u, const Tensor& v) {
    const Slope along_u = slope_of(u, false), along_v = slope_of(v, true);
    const auto cases = static_cast<double>(batch_.cases());
    const double noise = along_u.noise * norm(along_v.values) + along_v.noise * norm(along_u.values);
    return relative_error(form(u, v), vectors_.dot(along_u.values, along_v.values) / cases, noise / cases,
                          tolerance_);
  }

  double asymmetry(const Tensor& u, const Tensor& v) {
    return relative_error(form(u, v), form(v, u), rounding * std::sqrt(std::abs(form(u, u) * form(v, v))),
                          tolerance_);
  }

 private:
  static constexpr double rounding = 8 * epsilon(DType::f64);

  struct Slope {
    Buffer values;
    double noise = 0;
  };

  double norm(const Tensor& tensor) const { return std::sqrt(vectors_.squared_norm(tensor)); }

  const Tensor& moved(double length, const Tensor& direction) {
    vectors_.move(net_.parameters, length, direction, point_);
    return point_;
  }

  double form(const Tensor& u, const Tensor& v) {
    curvature_.apply(v, point_);
    return vectors_.dot(u, point_);
  }

  /// The central difference of the outputs, or of the loss's gradient with respect to them.
  Slope slope_of(const Tensor& direction, bool of_loss_gradient) {
    Slope slope{Buffer(net_.backend, DType::f64, batch_.inputs.rows, net_.layout.outputs())};
    for (const double length : {step_, -step_}) {
      const Tensor values = forward(net_.backend, net_.layout, moved(length, direction),
                                    trace_.over(batch_.rows().inputs), Keep::last_outputs);
      slope.noise = rounding * norm(values) / step_;
      if (of_loss_gradient) score(net_.backend, net_.layout.loss(), values, batch_.rows(), losses_, values);
      slope.noise = std::max(slope.noise, rounding * norm(values) / step_);
      net_.backend.run(op::Scale{values, op::add_to(slope.values), 1 / (2 * length)});
    }
    return slope;
  }

  const NetworkState& net_;
  const Batch& batch_;
  double tolerance_;
  Vectors vectors_;
  Random random_;
  Evaluator evaluator_;
  GaussNewton curvature_;
  Trace trace_;
  Buffer losses_, point_, gradient_;
  double step_ = 0;
  double loss_ = 0;
};

}  // namespace

DerivativeCheck check_derivatives(const Network& network, const Dataset& data,
                                  const DerivativeCheckOptions& options) {
  require(options.step > 0 && options.step < 1, "step must be between 0 and 1, not {}", options.step);
  require(options.tolerance > 0, "tolerance must be above 0, not {}", options.tolerance);
  const NetworkState net(network.backend(), network.architecture(), DType::f64);
  net.layout.write(net.backend, network.parameters(), net.parameters);
  const Batch batch = upload(net, data, "data");
  Differences differences(net, batch, options);
  const Buffer everywhere = differences.random_direction({0, net.layout.flat_size()});

  DerivativeCheck check{.report = fmt::format("{:<24} {:>10} {:>10} {:>10}\n", "relative error", "gradient",
                                              "curvature", "symmetry")};
  const auto check_part = [&](const std::string& name, ParameterRange range) {
    const Buffer u = differences.random_direction(range);
    const double gradient = differences.gradient_error(u);
    const double curvature = differences.curvature_error(u, everywhere);
    const double asymmetry = differences.asymmetry(u, everywhere);
    check.report +=
        fmt::format("{:<24} {:>10.1e} {:>10.1e} {:>10.1e}{}\n", name, gradient, curvature, asymmetry,
                    std::max({gradient, curvature, asymmetry}) <= options.tolerance ? "" : "  FAILED");
    check.gradient_error = std::max(check.gradient_error, gradient);
    check.curvature_error = std::max(check.curvature_error, curvature);
    check.asymmetry = std::max(check.asymmetry, asymmetry);
  };
  for (const ParameterTensor& tensor : network.tensors()) check_part(tensor.name, tensor.range);
  check.passed =
      std::max({check.gradient_error, check.curvature_error, check.asymmetry}) <= options.tolerance;
  return check;
}

}  // namespace hf
