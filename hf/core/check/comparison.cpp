#include "hf/core/check/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "hf/core/check/sensitivity.hpp"
#include "hf/core/check/tolerance.hpp"

namespace hf {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double element(const Tensor& host, Index row, Index col) {
  return host.dtype == DType::i32 ? host.row<std::int32_t>(row)[col] : host.row<double>(row)[col];
}

void take_absolute_values(const Tensor& host) {
  if (!is_real(host.dtype)) return;
  auto* first = host.row<double>(0);
  std::transform(first, host.row<double>(host.rows), first, [](double x) { return std::abs(x); });
}

/// Drops the sign of every constant factor. On absolute values, nothing that it computes can then cancel.
class WithoutCancellation : public BackendWrapper {
 public:
  using BackendWrapper::BackendWrapper;
  bool fuses(const Op& /*composite*/) const override { return false; }

 protected:
  void execute(const Op& op) override {
    Op positive = op;
    std::visit(
        [](auto& operation) {
          if constexpr (requires { operation.factor; }) operation.factor = std::abs(operation.factor);
        },
        positive);
    inner().run(positive);
  }
};

/// Runs a scan with each step fed from the outputs in `guide` instead of its own. A recurrence can amplify
/// rounding without bound, so each step is compared from the same start.
class Guided : public BackendWrapper {
 public:
  Guided(std::shared_ptr<Backend> inner, const Tensor& own, const Tensor& guide)
      : BackendWrapper(std::move(inner)), own_(own), guide_(guide) {}
  bool fuses(const Op& /*composite*/) const override { return false; }

 protected:
  void execute(const Op& op) override {
    Op guided = op;
    if (auto* product = std::get_if<op::MatMul>(&guided); product != nullptr && overlap(product->a, own_)) {
      product->a.data = guide_.row<double>(0) + (product->a.row<double>(0) - own_.row<double>(0));
    }
    inner().run(guided);
  }

 private:
  Tensor own_, guide_;
};

/// `guide` is the subject's first output.
void run_on_reference(const std::shared_ptr<Backend>& reference, const Op& op, const Tensor& guide) {
  const auto* scan = std::get_if<op::Scan>(&op);
  if (scan == nullptr) return reference->run(op);
  Guided(reference, scan->cells.out, guide).run(op);
}

/// `range_used` is the largest value that may arise on the way to the result.
double share_of_tolerance(double got, double expected, double tolerance, double range_used, DType dtype) {
  if (got == expected || (std::isnan(got) && std::isnan(expected))) return 0;
  const bool may_overflow = range_used + tolerance > largest_finite(dtype);
  if (!std::isfinite(got) && may_overflow) return 0;
  const double share = std::abs(got - expected) / tolerance;
  return std::isnan(share) ? infinity : share;
}

/// One output, as the subject computed it and as it should be.
struct Output {
  std::string_view name;
  Precision precision;
  Tolerance tolerance;
  Buffer got;
  Tensor expected;
  Tensor magnitudes;  ///< The absolute sum of products, or else the absolute value before the operation.
  std::size_t position = 0;  ///< Among the operands.
  // For a chain of sums.
  std::vector<double> sensitivities{};  ///< Of each column.
  double largest_intermediate = 0;
};

bool is_finite(const Output& output) {
  return !is_real(output.got.dtype) ||
         std::all_of(output.got.row<double>(0), output.got.row<double>(output.got.rows),
                     [](double x) { return std::isfinite(x); });
}

void study_chain(const HostCopy& before, const HostCopy& expected, const std::shared_ptr<Backend>& reference,
                 std::vector<Output>& outputs) {
  const Tolerance& tolerance = outputs.front().tolerance;
  const auto sensitivities = measure_sensitivity(before, expected, *reference, tolerance.share_of_arithmetic);
  const double largest =
      std::ranges::all_of(outputs, is_finite) ? 0 : largest_intermediate(before, reference);
  for (Output& output : outputs) {
    output.sensitivities = sensitivities[output.position];
    output.largest_intermediate = largest;
  }
}

/// The CPU rounds no operands but those of a curvature product.
Math math_of(const Op& op, const BackendInfo& backend) {
  return backend.device == Device::gpu || std::holds_alternative<op::MlpProduct>(op) ? backend.math
                                                                                     : Math::exact;
}

Deviation worst_element(const Output& output, const Op& host_op) {
  const bool exact = !is_floating(output.precision.output);
  // Below this, numbers lose digits or are flushed to zero.
  const double underflow = output.precision.arithmetic == DType::f32 ? 0x1p-110 : 0x1p-1000;
  Deviation worst{.operand = output.name};
  for (Index row = 0; row < output.got.rows; ++row) {
    for (Index col = 0; col < output.got.cols; ++col) {
      const double got = element(output.got, row, col);
      const double expected = element(output.expected, row, col);
      if (got == expected) continue;
      if (exact && is_rounded_tie(host_op, row, static_cast<Index>(got), static_cast<Index>(expected)))
        continue;
      const double magnitude =
          std::abs(element(output.magnitudes, row, col)) +
          (output.tolerance.magnitude == Magnitude::absolute_sum ? 0 : std::abs(expected)) +
          (output.sensitivities.empty() ? 0 : output.sensitivities[col]);
      double tolerance =
          exact ? 0 : output.tolerance.relative * (magnitude + output.tolerance.floor) + underflow;
      if (output.precision.output == DType::f16) {
        if (is_f16_overflow(got, expected, tolerance)) continue;
        tolerance += f16_rounding(std::abs(expected) + tolerance);
      }
      const double share =
          share_of_tolerance(got, expected, tolerance, std::max(magnitude, output.largest_intermediate),
                             output.precision.arithmetic);
      if (share > worst.share) worst = {output.name, row, col, got, expected, tolerance, share};
    }
  }
  return worst;
}

}  // namespace

Deviation run_and_compare(Op op, Backend& subject, const std::shared_ptr<Backend>& reference) {
  const std::vector<Operand> operands = operands_of(op);
  const bool single = std::ranges::any_of(
      operands, [](const Operand& o) { return arithmetic_of(o.tensor->dtype) == DType::f32; });
  const HostCopy expected(op, subject, *reference);
  const HostCopy before(expected.op(), *reference, *reference);

  subject.run(op);
  subject.synchronize();

  std::vector<Output> outputs;
  for (std::size_t position = 0; position < operands.size(); ++position) {
    const Operand& operand = operands[position];
    if (!operand.is_written) continue;
    const Precision precision{single ? DType::f32 : DType::f64, operand.tensor->dtype,
                              math_of(op, subject.info())};
    outputs.push_back({operand.name,
                       precision,
                       {},
                       host_copy_of(*operand.tensor, subject, *reference),
                       expected[position],
                       before[position],
                       position});
  }
  run_on_reference(reference, expected.op(), outputs.front().got);
  for (Output& output : outputs) {
    output.tolerance = tolerance_for(before.op(), expected.op(), output.name, output.precision);
  }
  if (outputs.front().tolerance.magnitude == Magnitude::sensitivity)
    study_chain(before, expected, reference, outputs);
  if (outputs.front().tolerance.magnitude == Magnitude::absolute_sum) {
    for (const Operand& operand : before.operands()) take_absolute_values(*operand.tensor);
    const Buffer guide = std::holds_alternative<op::Scan>(op)
                             ? host_copy_of(outputs.front().got, *reference, *reference)
                             : Buffer();
    take_absolute_values(guide);
    run_on_reference(std::make_shared<WithoutCancellation>(reference), before.op(), guide);
  }

  Deviation worst;
  for (const Output& output : outputs) {
    const Deviation deviation = worst_element(output, expected.op());
    if (deviation.share > worst.share) worst = deviation;
  }
  return worst;
}

}  // namespace hf
