#include "hf/net/data/case_reader.hpp"

#include <cmath>
#include <numeric>

#include "hf/net/layer/host_rows.hpp"
#include "hf/net/network_state.hpp"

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

bool needs_layer_targets(const Layout& layout, const Term& term) {
  return term.takes_targets() && term.node != layout.terms().front().node;
}

template <class Work>
auto in_term(const Layout& layout, const Term& term, Work work) {
  return needs_layer_targets(layout, term)
             ? in_context("the loss term on " + layout.graph().label_of(term.node), work)
             : work();
}

}  // namespace

CaseReader::CaseReader(Backend& backend, const Layout& layout, CaseSource source, std::string name)
    : backend_(backend),
      layout_(layout),
      source_(std::move(source)),
      name_(std::move(name)),
      limit_(largest_finite(layout.dtype())) {
  in_context(name_, [&] {
    validate_shapes();
    BatchForm form{{{layout.dtype(), layout.input_cols(), data().steps},
                    {DType::i32, layout.is_recurrent() ? data().lengths.cols : 0},
                    {layout.dtype(), data().initial_states.cols}}};
    if (!source_.has_only_inputs) {
      validate_layer_targets();
      for (const Term& term : layout.terms())
        terms_.emplace_back(in_term(layout, term, [&] { return reader_of(term); })).describe(form);
    }
    parts_ = std::move(form.parts);
  });
}

void CaseReader::validate_shapes() {
  Dataset& data = source_.data;
  validate_inputs(backend_, layout_, data.inputs);
  const Index rows = data.inputs.rows;
  require(data.steps >= 1 && rows % data.steps == 0, "{} rows cannot be cut into cases of {} steps", rows,
          data.steps);
  require(!layout_.is_recurrent() || data.steps > 1 || rows == 1 || !is_absent(data.initial_states),
          "with cases of one step, a recurrent net has no memory; give it cases of several steps, as "
          "sequences() makes them");
  require(data.warm_up >= 0 && data.warm_up < data.steps,
          "`warm_up` must be 0 or more and below the {} steps of a case, not {}", data.steps, data.warm_up);
  require(!layout_.has_plant() || is_absent(data.lengths),
          "a closed loop runs every case to its last step, so it takes no lengths; give later rows a "
          "weight of 0");
  if (source_.has_only_inputs) {
    data.weights = {};
    data.warm_up = 0;
  }
  validate_vector(data.weights, "weights", rows);
  validate_vector(data.lengths, "lengths", cases());
  if (!is_absent(data.initial_states)) validate_states();
}

void CaseReader::validate_vector(ConstView& view, std::string_view name, Index size) const {
  if (is_absent(view)) return;
  validate_view(backend_, view, name);
  require(as_column(view).rows == size && as_column(view).cols == 1, "{} must be {} numbers, not {} x {}",
          name, size, view.rows, view.cols);
  view = as_column(view);
}

void CaseReader::validate_states() const {
  const ConstView& given = data().initial_states;
  validate_view(backend_, given, "initial_states");
  require(layout_.is_recurrent(), "there are initial_states, but the net has no recurrent layer");
  require(given.rows == cases() && given.cols == layout_.state_size(),
          "initial_states must be {} x {}, not {} x {}", cases(), layout_.state_size(), given.rows,
          given.cols);
}

void CaseReader::validate_layer_targets() const {
  for (const LayerTargets& given : data().layer_targets) {
    const Node node = layout_.graph().find_layer(given.layer, "there are layer_targets for");
    require(std::ranges::count(data().layer_targets, given.layer, &LayerTargets::layer) == 1,
            "layer_targets has '{}' twice", given.layer);
    require(std::ranges::any_of(
                layout_.terms(),
                [&](const Term& term) { return term.node == node && needs_layer_targets(layout_, term); }),
            "there are layer_targets for '{}', but no loss term takes them", given.layer);
  }
}

TermReader CaseReader::reader_of(const Term& term) const {
  const auto with = [&](const ConstView& targets, const ConstView& output_weights) {
    return TermReader(backend_, layout_, term, data().inputs.rows, targets, output_weights);
  };
  require(term.node != plant_node || layout_.has_plant(),
          "the net has a loss term on the plant, but there is no plant");
  if (!term.takes_targets()) return with({}, {});
  if (!needs_layer_targets(layout_, term)) return with(data().targets, data().output_weights);
  const auto given =
      std::ranges::find(data().layer_targets, layout_.graph()[term.node].name, &LayerTargets::layer);
  require(given != data().layer_targets.end(), "it has no level, so it needs layer_targets");
  return with(given->targets, given->output_weights);
}

bool CaseReader::is_on_host() const {
  std::vector<ConstView> views{data().inputs,  data().targets,        data().weights,
                               data().lengths, data().initial_states, data().output_weights};
  for (const LayerTargets& given : data().layer_targets)
    views.insert(views.end(), {given.targets, given.output_weights});
  return std::ranges::count(views, Memory::device, &ConstView::memory) == 0;
}

HostCases CaseReader::read(std::span<const Index> cases) const {
  return in_context(name_, [&] { return read_unnamed(cases); });
}

std::optional<TermTally> CaseReader::copy_if_plain(Interval cases, const std::vector<Tensor>& parts) const {
  const Dataset& all = data();
  if (all.inputs.memory != Memory::device || source_.make_rows || terms_.size() != 1 || layout_.has_plant() ||
      all.warm_up > 0 || !is_absent(all.weights) || !is_absent(all.lengths) || !is_absent(all.initial_states))
    return std::nullopt;
  const Interval rows{cases.first * all.steps, cases.count * all.steps};
  if (!copy_if_finite(backend_, slice_rows(all.inputs, rows.first, rows.count), parts[BatchForm::inputs]))
    return std::nullopt;
  return terms_.front().copy_if_plain(rows, parts[BatchForm::values(0)], parts[BatchForm::weights(0)]);
}

HostCases CaseReader::read_unnamed(std::span<const Index> cases) const {
  const Index steps = data().steps;
  std::vector<Index> rows(cases.size() * steps);
  for (Index k = 0; k < std::ssize(cases); ++k)
    std::iota(&rows[k * steps], &rows[k * steps] + steps, cases[k] * steps);
  MadeRows made =
      source_.make_rows ? source_.make_rows(rows) : MadeRows{read_rows(backend_, data().inputs, rows), {}};
  const Matrix lengths = read_lengths(cases), weights = read_weights(rows, lengths, std::move(made.weights));
  Matrix states = read_rows(backend_, data().initial_states, cases);
  for (Index k = 0; k < states.rows() && states.cols() > 0; ++k)
    check_range("initial state", cases[k], row_of(states, k), -limit_, limit_);

  HostCases read{{{}, lengths, std::move(states)}, {}};
  std::vector<bool> counts(rows.size());
  const auto count = [&](const Matrix& row_weights) {
    for (Index k = 0; k < row_weights.rows(); ++k) counts[k] = counts[k] || row_weights(k, 0) > 0;
  };
  if (source_.has_only_inputs) count(weights);
  for (std::size_t k = 0; k < terms_.size(); ++k) {
    const ConstView& targets = terms_[k].targets();
    TermRows term = in_term(layout_, layout_.terms()[k], [&] {
      return terms_[k].read(
          rows, source_.make_rows && targets.cols > 0 ? made.targets : read_rows(backend_, targets, rows),
          weights);
    });
    count(term.weights);
    for (Matrix* part : {&term.values, &term.weights, &term.scales}) read.parts.push_back(std::move(*part));
    read.tallies.push_back(term.tally);
  }
  prepare_inputs(rows, lengths, counts, made.inputs);
  read.parts[BatchForm::inputs] = std::move(made.inputs);
  return read;
}

Matrix CaseReader::read_lengths(std::span<const Index> cases) const {
  Matrix lengths = read_rows(backend_, data().lengths, cases);
  for (Index k = 0; const double length : lengths) {
    require(length >= 0 && length <= static_cast<double>(data().steps) && length == std::floor(length),
            "the length of case {} (from 0) is {}, but must be a whole number from 0 to {}", cases[k++],
            length, data().steps);
  }
  return lengths;
}

// They are 0 in the warm-up, and beyond a case's length.
Matrix CaseReader::read_weights(std::span<const Index> rows, const Matrix& lengths, Matrix made) const {
  constexpr double one = 1;
  Matrix weights = made.cols() > 0             ? std::move(made)
                   : is_absent(data().weights) ? to_matrix(backend_, ConstView(&one, std::ssize(rows), 1, 0))
                                               : read_rows(backend_, data().weights, rows);
  for (Index k = 0; const double weight : weights) {
    require(weight >= 0 && weight <= limit_,
            "the weight in row {} (from 0) is {}, but must be finite and 0 or more", rows[k++], weight);
  }
  const Index steps = data().steps;
  for (Index k = 0; k < lengths.rows(); ++k) {
    double* first = &weights(k * steps, 0);
    std::fill_n(first, data().warm_up, 0);
    if (lengths.cols() > 0) std::fill(first + static_cast<Index>(lengths(k, 0)), first + steps, 0);
  }
  return weights;
}

// What is not read gets harmless values, because 0 times an overflow would be NaN. `counts` says which rows
// have a loss.
void CaseReader::prepare_inputs(std::span<const Index> rows, const Matrix& lengths,
                                const std::vector<bool>& counts, Matrix& inputs) const {
  const Index steps = data().steps, plant_states = layout_.width_of(plant_node);
  const bool has_memory = layout_.has_memory();
  for (Index number = 0, k = 0; number < lengths.rows(); ++number) {
    const Index length = lengths.cols() > 0 ? static_cast<Index>(lengths(number, 0)) : steps;
    for (Index step = 0; step < steps; ++step, ++k) {
      const std::span<double> row = row_of(inputs, k);
      if (!counts[k] && !(has_memory && step < length)) std::ranges::fill(row, 0);
      if (step > 0) std::fill_n(row.begin(), plant_states, 0);
      check_range("input", rows[k], row, -limit_, limit_);
    }
  }
}

void CaseReader::require_targets(const Layout& layout, const Dataset& data, const std::string& name,
                                 const std::vector<TermTally>& tallies) {
  for (std::size_t k = 0; k < tallies.size(); ++k) {
    in_context(name, [&] {
      in_term(layout, layout.terms()[k], [&] {
        require(tallies[k].targets > 0, "every target is missing{} or has weight 0",
                data.warm_up > 0 ? ", lies in the warm-up" : "");
      });
    });
  }
}

}  // namespace hf
