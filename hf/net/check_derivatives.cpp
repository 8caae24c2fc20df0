#include "hf/api/check_derivatives.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/base/random.hpp"
#include "hf/net/data/shard.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/objective/evaluator.hpp"
#include "hf/net/objective/gauss_newton.hpp"
#include "hf/net/objective/hessian.hpp"
#include "hf/solver/linear/linear_operator.hpp"
#include "hf/solver/objective/check_table.hpp"

namespace hf {
namespace {

/// The analytic and the numerical derivatives of one float64 net on one batch.
class Differences {
 public:
  Differences(Backend& backend, const Layout& layout, const Tensor& parameters, const CaseSet& cases,
              const MemoryPlan& plan, const CheckTable& table, const DerivativeCheckOptions& options)
      : backend_(backend),
        layout_(layout),
        parameters_(parameters),
        cases_(cases),
        table_(table),
        vectors_(backend),
        random_(options.seed, Random::Use::probes),
        evaluator_(backend, layout, chunk_rows_for(layout, cases), cases.steps()),
        plan_(plan),
        curvature_(layout, cases, plan_, {}, LossCurvatureKind::exact),
        hessian_(layout, cases, plan_, parameters),
        trace_(backend, layout, cases.most_rows(), cases.steps(), Slopes::dropped),
        head_(backend, layout, cases.most_rows()) {
    const double typical = norm(parameters) / std::sqrt(static_cast<double>(layout.flat_size()));
    step_ = options.step * (typical > 0 ? typical : 1);
    evaluator_.gradient(parameters, cases, gradient_, {});
    curvature_.linearize(parameters);
  }

  Buffer random_direction(ParameterRange range) {
    std::vector<double> flat(layout_.flat_size());
    std::generate_n(flat.begin() + range.first, range.count, [&] { return random_.normal(); });
    Buffer direction = layout_.make_vector(backend_);
    layout_.write(backend_, flat, direction);
    return direction;
  }

  double gradient_error(const Tensor& u) {
    const auto loss_at = [&](double length) {
      const double loss = evaluator_.loss(moved(length, u), cases_);
      return CheckTable::Estimate{loss, rounding * std::abs(loss)};
    };
    return table_.relative_error({vectors_.dot(gradient_, u)}, CheckTable::slope(loss_at, step_));
  }

  /// u'Gv is the terms' sum of (Ju)'(HJv) / cases. Ju is the change in the outputs along u, and HJv is the
  /// change along v in the loss's gradient with respect to the outputs, so neither needs a sweep but the
  /// forward one.
  double curvature_error(const Tensor& u, const Tensor& v) {
    double sum = 0, noise = 0;
    for (std::size_t term = 0; term < layout_.terms().size(); ++term) {
      const Slope along_u = slope_of(term, u, false), along_v = slope_of(term, v, true);
      sum += vectors_.dot(along_u.values, along_v.values);
      noise += along_u.noise * norm(along_v.values) + along_v.noise * norm(along_u.values);
    }
    const auto cases = static_cast<double>(cases_.count());
    return table_.relative_error(form(curvature_, u, v), sum / cases, noise / cases);
  }

  double asymmetry(const Tensor& u, const Tensor& v) {
    return table_.relative_error(
        form(curvature_, u, v), form(curvature_, v, u),
        rounding * std::sqrt(std::abs(form(curvature_, u, u) * form(curvature_, v, v))));
  }

  std::optional<double> hessian_error(const Tensor& u, const Tensor& v) {
    if (!hessian_.obstacle().empty()) return std::nullopt;
    // At a minimum the gradient is 0, but what cancels in it is as large as the curvature times the
    // parameters.
    const double size =
        norm(gradient_) + norm(parameters_) * std::abs(form(curvature_, v, v)) / vectors_.squared_norm(v);
    const auto slope_at = [&](double length) {
      evaluator_.gradient(moved(length, v), cases_, product_, {});
      return CheckTable::Estimate{vectors_.dot(u, product_), rounding * norm(u) * size};
    };
    return table_.relative_error({form(hessian_, u, v)}, CheckTable::slope(slope_at, step_));
  }

 private:
  static constexpr double rounding = CheckTable::rounding;

  struct Slope {
    Buffer values;
    double noise = 0;
  };

  double norm(const Tensor& tensor) const { return std::sqrt(vectors_.squared_norm(tensor)); }

  const Tensor& moved(double length, const Tensor& direction) {
    vectors_.move(parameters_, length, direction, point_);
    return point_;
  }

  double form(LinearOperator& matrix, const Tensor& u, const Tensor& v) {
    matrix.apply(v, product_);
    return vectors_.dot(u, product_);
  }

  /// The central difference of a term's outputs, or of its gradient with respect to them.
  Slope slope_of(std::size_t term, const Tensor& direction, bool of_loss_gradient) {
    const Rows rows = cases_.storage().rows(cases_.count());
    const TraceView trace = trace_.over(rows.inputs);
    const LossFunction loss = head_.function(term, trace.values, rows);
    double rounded = 0;
    const auto difference = [&](double step) {
      Buffer sum = Buffer::like(backend_, loss.outputs);
      for (const double length : {step, -step}) {
        Sweeps{backend_, layout_, moved(length, direction), trace}.forward(Keep::all_outputs);
        rounded = std::max(rounded, rounding * norm(loss.outputs));
        if (of_loss_gradient) loss.score(head_.column(rows.count()), loss.outputs);
        rounded = std::max(rounded, rounding * norm(loss.outputs));
        backend_.run(op::Scale{loss.outputs, op::add_to(sum), 1 / (2 * length)});
      }
      return sum;
    };
    // As in CheckTable::slope.
    Buffer near = difference(step_);
    const Buffer excess = difference(2 * step_);
    backend_.run(op::Scale{near, op::add_to(excess), -1});
    return {std::move(near), rounded / step_ + norm(excess)};
  }

  Backend& backend_;
  const Layout& layout_;
  Tensor parameters_;
  const CaseSet& cases_;
  const CheckTable& table_;
  Vectors vectors_;
  Random random_;
  Evaluator evaluator_;
  MemoryPlan plan_;
  GaussNewton curvature_;
  Hessian hessian_;
  Trace trace_;
  LossHead head_;
  Buffer point_ = layout_.make_vector(backend_), gradient_ = layout_.make_vector(backend_),
         product_ = layout_.make_vector(backend_);
  double step_ = 0;
};

}  // namespace

DerivativeCheck check_derivatives(const Network& network, const Dataset& data,
                                  const DerivativeCheckOptions& options) {
  CheckTable table(options);
  Backend& backend = state_of(network).backend;
  const Layout layout = Layout(network.architecture(), DType::f64).around(data.plant);
  const Buffer parameters = layout.make_vector(backend);
  layout.write(backend, network.parameters(), parameters);
  CaseSource own{.data = data, .outlives_use = false};
  own.data.group = {};
  MemoryPlan plan = MemoryPlan::unlimited(network.backend(), layout);
  const Shard cases(network.backend(), layout, own, "data", plan);
  Differences differences(backend, layout, parameters, cases, plan, table, options);
  const Buffer everywhere = differences.random_direction({0, layout.flat_size()});
  for (const ParameterTensor& tensor : layout.tensors()) {
    const Buffer u = differences.random_direction(tensor.range);
    table.add(tensor.name, {differences.gradient_error(u), differences.curvature_error(u, everywhere),
                            differences.asymmetry(u, everywhere), differences.hessian_error(u, everywhere)});
  }
  return table.result();
}

}  // namespace hf
