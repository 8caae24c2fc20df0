#include "hf/net/data/shard.hpp"

#include <algorithm>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/host_threads.hpp"
#include "hf/core/base/require.hpp"

namespace hf {
namespace {

void add_tallies(std::vector<TermTally>& sums, const std::vector<TermTally>& more) {
  for (std::size_t term = 0; term < sums.size(); ++term) sums[term] += more[term];
}

}  // namespace

Shard::Shard(const BackendHandle& backend, const Layout& layout, const CaseSource& source,
             const std::string& name, MemoryPlan& plan)
    : CaseSet(std::make_shared<CaseOrigin>(CaseOrigin{
          BackendAccess::backend(backend), Communicator::of(source.data.group), plan.most_chunk_rows()})),
      chosen_(source.chosen),
      terms_(source.has_only_inputs ? 0 : layout.terms().size()),
      threads_(BackendAccess::allowance(backend).host_threads) {
  ranks().join(backend);
  if (source.data.inputs.rows != 0) reader_.emplace(origin_->backend, layout, source, name);
  agree_on_form(name);
  if (layout.has_plant()) origin_->form.plant = std::make_shared<const Plant>(source.data.plant);
  if (reader_) {
    // Views of GPU memory are read through the host, which is too slow to do at each pass.
    if (!reader_->is_on_host()) threads_ = 1;
    const bool must_copy = !reader_->is_on_host() || !source.outlives_use;
    require(!must_copy || capacity_ <= most_kept_cases, "{}: {} cases are more than the limit of 2^31 - 1",
            name, capacity_);
    if (plan.take_for_cases(capacity_, origin_->form) || must_copy)
      kept_ = Batch(origin_->backend, origin_->form, capacity_);
  }
  std::vector<TermTally> tallies = read_all();
  for (TermTally& tally : tallies) {
    for (const TermTally& each : ranks().gather(std::exchange(tally, {}))) tally += each;
  }
  if (!chosen_) CaseReader::require_targets(layout, source.data, name, tallies);
  adopt(tallies);
  // Below these, the weighted errors or the squares of their sums would be rounded to 0.
  const double least_weight = layout.dtype() == DType::f32 ? 1e-30 : 1e-100;
  require(terms_ == 0 || origin_->mean_weight >= least_weight,
          "{}: its weights are about {:.1g}, but {} needs more than {}; multiply them all by one number",
          name, origin_->mean_weight, to_string(layout.dtype()), least_weight);
}

void Shard::agree_on_form(const std::string& name) {
  const std::vector<Index> counts = ranks().gather(reader_ ? reader_->cases() : 0);
  for (int rank = 0; const Index count : counts) {
    if (rank++ == ranks().place().rank) own_ = {count_, count};
    count_ += count;
  }
  require(count_ > 0, "{}: there are no cases", name);
  if (chosen_) {
    first_case_ = own_.first;
    own_ = chosen_->positions_in(own_);
    count_ = chosen_->count();
  }
  origin_->cases = count_;
  origin_->own_cases = capacity_ = own_.count;
  const auto model = std::ranges::find_if(counts, [](Index count) { return count > 0; }) - counts.begin();
  for (std::size_t k = 0; k < BatchForm::values(terms_); ++k) {
    const BatchForm::Part own = reader_ ? reader_->parts()[k] : BatchForm::Part();
    const BatchForm::Part& part = origin_->form.parts.emplace_back(ranks().gather(own)[model]);
    require(!reader_ || own.rows_of_case == part.rows_of_case,
            "{}: its cases have {} steps, but those of rank {} have {}; pad them to one length, and give "
            "their lengths",
            name, own.rows_of_case, model, part.rows_of_case);
    require(!reader_ || own == part,
            "{}: it is not of the same form as rank {}'s; give all shards the same kind of targets, and give "
            "all or none lengths, initial_states and output_weights",
            name, model);
  }
}

std::vector<TermTally> Shard::read_all() const {
  std::vector<TermTally> tallies(terms_);
  for (const Interval cases : cut({0, own_.count}, origin_->cases_at_once())) {
    if (kept() != nullptr && !chosen_) {
      if (const std::optional<TermTally> tally = reader_->copy_if_plain(cases, kept_.parts(cases))) {
        tallies.front() += *tally;
        continue;
      }
    }
    const Filler fill = [&](const std::vector<Tensor>& parts) {
      add_tallies(tallies, read(cases.numbers(), parts));
    };
    kept() != nullptr ? origin_->backend.feed(kept_.parts(cases), fill) : fill({});
  }
  return tallies;
}

void Shard::adopt(const std::vector<TermTally>& tallies) {
  BatchForm& form = origin_->form;
  for (std::size_t term = 0; term < terms_; ++term) {
    form.has_gaps.push_back(tallies[term].has_gaps);
    if (tallies[term].has_weights) continue;
    form.parts[BatchForm::weights(term)].cols = 0;
    if (kept() != nullptr) kept_.drop(BatchForm::weights(term));
  }
  if (terms_ == 0 || tallies.front().targets == 0) return;
  const TermTally& first = tallies.front();
  origin_->targets = first.targets;
  origin_->mean_weight = first.weights / static_cast<double>(first.rows);
  if (form.parts[BatchForm::scales(0)].cols > 0)
    origin_->mean_weight *= first.scales / static_cast<double>(first.targets);
}

// A block stays in the cache from the first copy to the last. It has few rows, so that even the small chunks
// of a tight budget give every thread work.
std::vector<TermTally> Shard::read(std::span<const Index> cases, const std::vector<Tensor>& parts) const {
  constexpr Index block_bytes = Index{1} << 17, block_rows = 256;
  const BatchForm& form = origin_->form;
  const std::vector<Interval> blocks =
      cut({0, std::ssize(cases)},
          std::min(ceil_div(block_bytes, form.case_bytes()), ceil_div(block_rows, form.steps())));
  std::vector<std::vector<TermTally>> tallies(blocks.size());
  run_on_host(threads_, std::ssize(blocks), [&](Index number) {
    const Interval block = blocks[number];
    std::vector<Index> numbers(cases.begin() + block.first, cases.begin() + block.end());
    if (chosen_) {
      for (Index& each : numbers) each += own_.first;
      chosen_->look_up(numbers);
      for (Index& each : numbers) each -= first_case_;
    }
    HostCases host = reader_->read(numbers);
    for (std::size_t k = 0; k < parts.size(); ++k) {
      const Index rows = form.parts[k].rows_of_case;
      if (parts[k])
        copy_on_host(host.parts[k],
                     as_host_view(parts[k].slice_rows(block.first * rows, block.count * rows)));
    }
    tallies[number] = std::move(host.tallies);
  });
  std::vector<TermTally> sums(terms_);
  for (const std::vector<TermTally>& each : tallies) add_tallies(sums, each);
  return sums;
}

void Shard::load(std::vector<Index> positions, const std::vector<Tensor>& parts) const {
  for (Index& position : positions) position -= own_.first;
  origin_->backend.feed(parts, [&](const std::vector<Tensor>& host) { read(positions, host); });
}

}  // namespace hf
