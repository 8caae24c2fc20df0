#include <limits>

#include "cpu/routines.hpp"
#include "cpu/vector.hpp"
#include "hf/core/ops/op.hpp"

namespace hf::cpu {
namespace {

/// The softmax of one row. Subtracting the largest logit keeps every exponential in range.
template <class Stored>
class SoftmaxRow {
 public:
  using T = Arithmetic<Stored>;

  SoftmaxRow(const Tensor& logits, const Tensor& bias, Index row)
      : logits_(logits), bias_(bias), whole_{row, 0, logits.cols} {
    for_strips<T>(whole_, [&](Segment at) { peak_ = largest(biased(at), at.size, peak_); });
    for_strips<T>(whole_, [&](Segment at) {
      const Strip<T> terms = exponentials(at);
      total_ += sum(at.size, [&](Index j) { return terms[j]; });
    });
    log_total_ = std::log(total_);
  }

  /// -log of one probability.
  double surprise(Index col) const { return log_total_ - (static_cast<double>(logit(col)) - peak_); }

  std::int32_t first_maximum() const {
    for (Index col = 0; col < whole_.size; ++col) {
      if (logit(col) == peak_) return static_cast<std::int32_t>(col);
    }
    return 0;
  }

  /// Writes value(column, its probability) along the row. The output may be the logits.
  template <class Value>
  void write(const op::Out& out, Value&& value) const {
    const auto scale = static_cast<T>(1 / total_);
    for_strips<T>(whole_, [&](Segment at) {
      const Strip<T> terms = exponentials(at);
      store<Stored>(out, at, [&](Index j) { return value(at.col + j, scale * terms[j]); });
    });
  }

  void write(const op::Out& out) const {
    write(out, [](Index /*col*/, T probability) { return probability; });
  }

 private:
  static T largest(const Strip<T>& strip, Index size, T so_far) {
#pragma omp simd reduction(max : so_far)
    for (Index j = 0; j < size; ++j) so_far = strip[j] > so_far ? strip[j] : so_far;
    return so_far;
  }

  T logit(Index col) const {
    return whole_.of<Stored>(logits_)[col] + (bias_ ? T{bias_.row<Stored>(0)[col]} : T{0});
  }

  Strip<T> biased(Segment at) const {
    if constexpr (std::is_same_v<Stored, T>) return biased_strip<T>(logits_, bias_, at);
    return {at.size, [&](Index j) { return logit(at.col + j); }};
  }

  Strip<T> exponentials(Segment at) const {
    Strip<T> strip = biased(at);
    strip.apply([peak = peak_](T x) { return std::exp(x - peak); });
    return strip;
  }

  Tensor logits_;
  Tensor bias_;
  Segment whole_;
  T peak_ = -std::numeric_limits<T>::infinity();
  double total_ = 0;
  double log_total_ = 0;
};

std::int32_t label_of(const Tensor& labels, Index row) { return *labels.row<std::int32_t>(row); }

void check_labels(const Tensor& labels, Index classes) {
  for (Index row = 0; row < labels.rows; ++row) {
    const std::int32_t label = label_of(labels, row);
    if (label != ignore_label && (label < 0 || label >= classes)) reject_label(row, label, classes);
  }
}

/// Calls `work.operator()<T>(row)` for each row, where T is the type of the matrix's elements.
template <class Work>
void for_each_row(const Threads& threads, const Tensor& matrix, Work&& work) {
  with_floating(matrix.dtype, [&]<class T>() {
    threads.for_rows(matrix.rows, matrix.cols * transcendental_cost,
                     [&](Index row) { work.template operator()<T>(row); });
  });
}

}  // namespace

void run(const Threads& threads, const op::Softmax& op) {
  for_each_row(threads, op.logits,
               [&]<class T>(Index row) { SoftmaxRow<T>(op.logits, op.bias, row).write(op.out); });
}

void run(const Threads& threads, const op::SoftmaxLoss& op) {
  check_labels(op.labels, op.logits.cols);
  for_each_row(threads, op.logits, [&]<class T>(Index row) {
    const SoftmaxRow<T> softmax(op.logits, op.bias, row);
    const std::int32_t label = label_of(op.labels, row);
    store_one(op.losses, row, 0, label == ignore_label ? 0 : softmax.surprise(label));
    if (op.predictions) *op.predictions.row<std::int32_t>(row) = softmax.first_maximum();
    if (op.probabilities) softmax.write(op.probabilities);
  });
}

void run(const Threads& threads, const op::SoftmaxGradient& op) {
  check_labels(op.labels, op.probabilities.cols);
  for_each_row(threads, op.out, [&]<class Stored>(Index row) {
    using T = Arithmetic<Stored>;
    const Segment whole{row, 0, op.out.cols};
    const Index label = label_of(op.labels, row);
    if (label == ignore_label) return store<Stored>(op.out, whole, [](Index) { return T{0}; });
    const T weight = static_cast<T>(op.factor) * weight_of<T>(op.weights, row);
    const Stored* p = op.probabilities.row<Stored>(row);
    store<Stored>(op.out, whole, [=](Index j) { return weight * (p[j] - (j == label ? T{1} : T{0})); });
  });
}

void run(const Threads& threads, const op::DistributionLoss& op) {
  with_real(op.logits.dtype, [&]<class T>() {
    threads.for_rows(op.logits.rows, op.logits.cols * transcendental_cost, [&](Index row) {
      const SoftmaxRow<T> softmax(op.logits, {}, row);
      const auto target = [t = op.targets.row<T>(row)](Index j) { return std::isnan(t[j]) ? T{0} : t[j]; };
      const auto mass = static_cast<T>(sum(op.logits.cols, target));
      store_one(op.losses, row, 0, sum(op.logits.cols, [&](Index j) {
                  return target(j) == 0 ? 0 : target(j) * softmax.surprise(j);
                }));
      if (!op.gradient) return;
      const T weight = weight_of<T>(op.weights, row);
      softmax.write(op.gradient, [&](Index j, T p) { return weight * (mass * p - target(j)); });
    });
  });
}

void run(const Threads& threads, const op::SoftmaxCurvature& op) {
  with_real(op.tangents.dtype, [&]<class T>() {
    threads.for_rows(op.tangents.rows, op.tangents.cols * transcendental_cost, [&](Index row) {
      const T* p = op.probabilities.row<T>(row);
      const T* t = op.tangents.row<T>(row);
      const auto mean = static_cast<T>(sum(op.tangents.cols, [=](Index j) { return p[j] * t[j]; }));
      const T weight = weight_of<T>(op.weights, row);
      store<T>(op.tangents, {row, 0, op.tangents.cols},
               [=](Index j) { return weight * p[j] * (t[j] - mean); });
    });
  });
}

}  // namespace hf::cpu
