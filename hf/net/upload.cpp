#include "hf/net/upload.hpp"

#include <cmath>

#include "hf/net/host_rows.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/upload_targets.hpp"

namespace hf {
namespace {

/// Returns `work()`, and puts the context in front of its InputError.
template <class Work>
auto in_context(std::string_view context, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    reject("{}: {}", context, error.what());
  }
}

class Uploader {
 public:
  Uploader(Backend& backend, const Layout& layout, const Dataset& data)
      : backend_(backend), layout_(layout), data_(data), limit_(largest_finite(layout_.dtype())) {
    validate_inputs(backend, layout, data.inputs);
    validate_shapes();
    weights_.assign(data.inputs.rows, 1);
  }

  Batch with_targets() && {
    read_weights();
    read_lengths();
    for (Index row = 0; row < data_.inputs.rows; row += data_.steps)
      std::fill_n(&weights_[row], data_.warm_up, 0);
    validate_layer_targets();
    std::vector<bool> counts(weights_.size());
    for (const Term& term : layout_.terms()) {
      UploadedTargets targets = upload_term(term);
      for (std::size_t row = 0; row < counts.size(); ++row)
        counts[row] = counts[row] || targets.weights[row] > 0;
      if (batch_.targets.empty()) {
        batch_.target_count = targets.count;
        batch_.mean_weight = targets.mean_weight;
      }
      batch_.targets.push_back(std::move(targets.batch));
    }
    return finish(counts);
  }

  Batch inputs_alone() && {
    read_lengths();
    return finish({weights_.begin(), weights_.end()});
  }

 private:
  void validate_shapes() const {
    const Index rows = data_.inputs.rows;
    require(rows >= 1, "there are no cases");
    require(rows <= std::numeric_limits<std::int32_t>::max(), "{} rows are more than the limit of 2^31 - 1",
            rows);
    require(data_.steps >= 1 && rows % data_.steps == 0, "{} rows cannot be cut into cases of {} steps", rows,
            data_.steps);
    require(!layout_.is_recurrent() || data_.steps > 1 || rows == 1 || !is_absent(data_.initial_states),
            "with cases of one step, a recurrent net has no memory; give it cases of several steps, as "
            "sequences() makes them");
    require(data_.warm_up >= 0 && data_.warm_up < data_.steps,
            "warm_up must be 0 or more and below the {} steps of a case, not {}", data_.steps, data_.warm_up);
    require(!layout_.has_plant() || is_absent(data_.lengths),
            "a closed loop runs every case to its last step, so it takes no lengths; give later rows a "
            "weight of 0");
  }

  bool needs_layer_targets(const Term& term) const {
    return term.takes_targets() && term.node != layout_.terms().front().node;
  }

  void validate_layer_targets() const {
    for (const LayerTargets& given : data_.layer_targets) {
      const Node node = layout_.graph().find_layer(given.layer, "there are layer_targets for");
      require(std::ranges::count(data_.layer_targets, given.layer, &LayerTargets::layer) == 1,
              "layer_targets has '{}' twice", given.layer);
      require(std::ranges::any_of(
                  layout_.terms(),
                  [&](const Term& term) { return term.node == node && needs_layer_targets(term); }),
              "there are layer_targets for '{}', but no loss term takes them", given.layer);
    }
  }

  UploadedTargets upload_term(const Term& term) const {
    const auto with = [&](const ConstView& targets, const ConstView& output_weights) {
      UploadedTargets uploaded = upload_targets(backend_, layout_, term, targets, output_weights, weights_);
      require(uploaded.count > 0, "every target is missing{} or has weight 0",
              data_.warm_up > 0 ? ", lies in the warm-up" : "");
      return uploaded;
    };
    require(term.node != plant_node || layout_.has_plant(),
            "the net has a loss term on the plant, but there is no plant");
    if (!term.takes_targets()) return with({}, {});
    if (!needs_layer_targets(term)) return with(data_.targets, data_.output_weights);
    return in_context("the loss term on " + layout_.graph().label_of(term.node), [&] {
      const auto given =
          std::ranges::find(data_.layer_targets, layout_.graph()[term.node].name, &LayerTargets::layer);
      require(given != data_.layer_targets.end(), "it has no level, so it needs layer_targets");
      return with(given->targets, given->output_weights);
    });
  }

  /// `counts` says which rows have a loss.
  Batch finish(const std::vector<bool>& counts) {
    const Index rows = data_.inputs.rows;
    batch_.steps = data_.steps;
    batch_.inputs = Buffer(backend_, layout_.dtype(), rows, layout_.input_cols());
    for (const Chunk block : host_blocks(rows, layout_.input_cols())) {
      Matrix inputs = to_matrix(backend_, slice_rows(data_.inputs, block.first, block.rows));
      for (Index k = 0; k < block.rows; ++k)
        prepare_row(block.first + k, row_of(inputs, k), counts[block.first + k]);
      write_block(backend_, inputs, batch_.inputs, block);
    }
    if (layout_.is_recurrent() && !lengths_.empty()) {
      batch_.lengths = Buffer(backend_, DType::i32, batch_.cases(), 1);
      copy_in(backend_, lengths_, batch_.lengths);
    }
    if (!is_absent(data_.initial_states)) batch_.states = upload_states(batch_.cases());
    if (layout_.has_plant()) batch_.plant = std::make_shared<const Plant>(data_.plant);
    return std::move(batch_);
  }

  // What is not read gets harmless values, because 0 times an overflow would be NaN.
  void prepare_row(Index row, std::span<double> inputs, bool counts) const {
    const Index step = row % data_.steps;
    const bool feeds_state = layout_.has_memory() && (lengths_.empty() || step < lengths_[row / data_.steps]);
    if (!counts && !feeds_state) std::ranges::fill(inputs, 0);
    if (step > 0) std::fill_n(inputs.begin(), layout_.width_of(plant_node), 0);
    check_range("input", row, inputs, -limit_, limit_);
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
      check_range("initial state", row, row_of(values, row), -limit_, limit_);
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

  Backend& backend_;
  const Layout& layout_;
  const Dataset& data_;
  double limit_;
  std::vector<double> weights_;
  std::vector<Index> lengths_;
  Batch batch_;
};

}  // namespace

Batch upload(Backend& backend, const Layout& layout, const Dataset& data, std::string_view name) {
  return in_context(name, [&] { return Uploader(backend, layout, data).with_targets(); });
}

Batch upload_inputs(Backend& backend, const Layout& layout, const Dataset& data, std::string_view name) {
  return in_context(name, [&] { return Uploader(backend, layout, data).inputs_alone(); });
}

}  // namespace hf
