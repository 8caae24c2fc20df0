#include "hf/net/upload.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hf/core/require.hpp"
#include "hf/core/transfer.hpp"

namespace hf {
namespace {

constexpr double no_target = std::numeric_limits<double>::quiet_NaN();

class Uploader {
 public:
  Uploader(const NetworkState& net, const Dataset& data)
      : backend_(net.backend),
        layout_(net.layout),
        data_(data),
        limit_(largest_finite(layout_.dtype())),
        has_labels_(layout_.loss() == LossKind::softmax && data.targets.cols == 1) {
    validate_inputs(net, data.inputs);
    validate_shapes();
    read_weights();
    read_lengths();
    for (Index row = 0; row < data.inputs.rows; row += data.steps)
      std::fill_n(&weights_[row], data.warm_up, 0);
  }

  Batch upload() {
    const Index rows = data_.inputs.rows;
    Batch batch{
        .inputs = Buffer(backend_, layout_.dtype(), rows, layout_.inputs()),
        .targets = Buffer(backend_, has_labels_ ? DType::i32 : layout_.dtype(), rows, data_.targets.cols),
        .weights = {},
        .steps = data_.steps};
    // In blocks, so that checking needs little memory beside the data.
    const Index block_rows = std::max<Index>((1 << 18) / (layout_.inputs() + data_.targets.cols), 1);
    for (const auto [first, count] : chunks(rows, block_rows)) {
      Matrix inputs = to_matrix(backend_, slice_rows(data_.inputs, first, count));
      Matrix targets = to_matrix(backend_, slice_rows(data_.targets, first, count));
      for (Index k = 0; k < count; ++k) prepare_row(first + k, row_of(inputs, k), row_of(targets, k));
      copy_in(backend_, inputs, batch.inputs.slice_rows(first, count));
      copy_in(backend_, targets, batch.targets.slice_rows(first, count));
    }
    require(target_count_ > 0, "every target is missing{} or has weight 0",
            data_.warm_up > 0 ? ", lies in the warm-up" : "");
    batch.has_gaps = has_gaps_;
    batch.target_count = target_count_;
    batch.mean_weight = std::accumulate(weights_.begin(), weights_.end(), 0.0) /
                        static_cast<double>(rows - std::ranges::count(weights_, 0.0));
    if (std::ranges::count(weights_, 1.0) < rows) {
      batch.weights = Buffer(backend_, layout_.dtype(), rows, 1);
      copy_in(backend_, weights_, batch.weights);
    }
    if (layout_.is_recurrent() && !lengths_.empty()) {
      batch.lengths = Buffer(backend_, DType::i32, batch.cases(), 1);
      copy_in(backend_, lengths_, batch.lengths);
    }
    if (!is_absent(data_.initial_states)) batch.states = upload_states(batch.cases());
    return batch;
  }

 private:
  static std::span<double> row_of(Matrix& matrix, Index row) {
    return {&matrix(row, 0), static_cast<std::size_t>(matrix.cols())};
  }

  void validate_shapes() const {
    const Index rows = data_.inputs.rows;
    validate_view(backend_, data_.targets, "targets");
    require(rows >= 1, "there are no cases");
    require(rows <= std::numeric_limits<std::int32_t>::max(), "{} rows are more than the limit of 2^31 - 1",
            rows);
    require(data_.targets.rows == rows, "there are {} rows of inputs, but {} of targets", rows,
            data_.targets.rows);
    require(has_labels_ || data_.targets.cols == layout_.outputs(),
            "the net has {} outputs, but the targets have {} columns", layout_.outputs(), data_.targets.cols);
    require(data_.steps >= 1 && rows % data_.steps == 0, "{} rows cannot be cut into cases of {} steps", rows,
            data_.steps);
    require(!layout_.is_recurrent() || data_.steps > 1 || rows == 1 || !is_absent(data_.initial_states),
            "with cases of one step, a recurrent net would learn no memory; set steps, or use hf::sequences");
    require(data_.warm_up >= 0 && data_.warm_up < data_.steps,
            "warm_up must be 0 or more and below the {} steps of a case, not {}", data_.steps, data_.warm_up);
  }

  Buffer upload_states(Index cases) {
    const ConstView& given = data_.initial_states;
    validate_view(backend_, given, "initial_states");
    require(layout_.is_recurrent(), "there are initial_states, but the net has no recurrent layer");
    require(given.rows == cases && given.cols == layout_.state_size(),
            "initial_states must be {} x {}, not {} x {}", cases, layout_.state_size(), given.rows,
            given.cols);
    Matrix values = to_matrix(backend_, given);
    for (Index row = 0; row < cases; ++row)
      check_range("initial state", row, row_of(values, row), -limit_, limit_, false);
    Buffer states(backend_, layout_.dtype(), cases, given.cols);
    copy_in(backend_, values, states);
    return states;
  }

  Matrix read_vector(const ConstView& view, std::string_view name, Index size) const {
    validate_view(backend_, view, name);
    require(as_column(view).rows == size && as_column(view).cols == 1, "{} must be {} numbers, not {} x {}",
            name, size, view.rows, view.cols);
    return to_matrix(backend_, as_column(view));
  }

  void read_weights() {
    weights_.assign(data_.inputs.rows, 1);
    if (is_absent(data_.weights)) return;
    std::ranges::copy(read_vector(data_.weights, "weights", data_.inputs.rows), weights_.begin());
    for (std::size_t row = 0; row < weights_.size(); ++row) {
      require(weights_[row] >= 0 && weights_[row] <= limit_,
              "the weight in row {} (from 0) is {}, but must be finite and 0 or more", row, weights_[row]);
    }
  }

  void read_lengths() {
    if (is_absent(data_.lengths)) return;
    const Matrix lengths = read_vector(data_.lengths, "lengths", data_.inputs.rows / data_.steps);
    for (Index index = 0; index < lengths.rows(); ++index) {
      const double length = lengths(index, 0);
      require(length >= 0 && length <= static_cast<double>(data_.steps) && length == std::floor(length),
              "the length of case {} (from 0) is {}, but must be a whole number from 0 to {}", index, length,
              data_.steps);
      const auto first = weights_.begin() + index * data_.steps;
      std::fill(first + lengths_.emplace_back(static_cast<Index>(length)), first + data_.steps, 0);
    }
  }

  void prepare_row(Index row, std::span<double> inputs, std::span<double> targets) {
    if (weights_[row] > 0) has_labels_ ? check_label(row, targets[0]) : check_targets(row, targets);
    const bool feeds_state =
        layout_.is_recurrent() && (lengths_.empty() || row % data_.steps < lengths_[row / data_.steps]);
    if (weights_[row] > 0 || feeds_state) check_range("input", row, inputs, -limit_, limit_, false);
    // A row that does not count gets harmless values, because 0 times an overflow would be NaN.
    if (weights_[row] == 0 || std::ranges::all_of(targets, [](double t) { return std::isnan(t); })) {
      weights_[row] = 0;
      if (!feeds_state) std::ranges::fill(inputs, 0);
      std::ranges::fill(targets, has_labels_ ? ignore_label : no_target);
    }
    if (weights_[row] > 0)
      target_count_ += std::ranges::count_if(targets, [](double t) { return !std::isnan(t); });
  }

  void check_label(Index row, double label) {
    if (std::isnan(label) || label == ignore_label) {
      weights_[row] = 0;
      return;
    }
    require(label == std::floor(label) && std::abs(label) < 1e15,
            "the label in row {} (from 0) is {}, which is not a class number", row, label);
    if (label < 0 || label >= static_cast<double>(layout_.outputs())) {
      reject_label(row, static_cast<Index>(label), layout_.outputs());
    }
  }

  void check_targets(Index row, std::span<double> targets) {
    const bool squared = layout_.loss() == LossKind::squared;
    check_range("target", row, targets, squared ? -limit_ : 0, squared ? limit_ : 1, true);
    if (layout_.loss() != LossKind::softmax) return;
    // Loss and curvature are both proportional to the targets' sum, so it becomes part of the row's weight.
    double mass = 0;
    for (const double target : targets) mass += std::isnan(target) ? 0 : target;
    weights_[row] *= mass;
    for (double& target : targets) target /= mass;
  }

  void check_range(std::string_view what, Index row, std::span<const double> values, double low, double high,
                   bool may_be_missing) {
    for (std::size_t col = 0; col < values.size(); ++col) {
      const double value = values[col];
      if (value >= low && value <= high) continue;
      require(may_be_missing && std::isnan(value),
              "the {} in row {}, column {} (from 0) is {}, but must be {}", what, row, col, value,
              high == 1                       ? "from 0 to 1"
              : layout_.dtype() == DType::f32 ? "a finite f32"
                                              : "finite");
      has_gaps_ = true;
    }
  }

  Backend& backend_;
  const Layout& layout_;
  const Dataset& data_;
  double limit_;
  bool has_labels_;
  std::vector<double> weights_;
  std::vector<Index> lengths_;
  bool has_gaps_ = false;
  Index target_count_ = 0;
};

}  // namespace

Batch upload(const NetworkState& net, const Dataset& data, std::string_view name) {
  try {
    return Uploader(net, data).upload();
  } catch (const InputError& error) {
    reject("{}: {}", name, error.what());
  }
}

}  // namespace hf
