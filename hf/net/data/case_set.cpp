#include "hf/net/data/case_set.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/transfer.hpp"

namespace hf {
namespace {

/// The part with each case's rows, padding included, as one row.
Tensor by_case(const Tensor& rows, Index cases) {
  const Index length = rows.rows / cases * rows.stride;
  return rows.carve(0, cases, length, length);
}

/// How many of a random choice this rank has, at a mean of m, is below m + 6 sqrt(m) + 16 in all but one of
/// 10^8 draws.
Index likely_share(const CaseOrigin& origin, Index count) {
  const double mean =
      static_cast<double>(count) * static_cast<double>(origin.own_cases) / static_cast<double>(origin.cases);
  return std::min({count, origin.own_cases, static_cast<Index>(mean + 6 * std::sqrt(mean) + 16)});
}

}  // namespace

// That is enough to keep a GPU and its link to the host busy.
Index CaseOrigin::cases_at_once() const {
  constexpr Index most_bytes = Index{32} << 20, most_cases = Index{1} << 18;
  return std::clamp<Index>(std::min(most_bytes / form.case_bytes(), most_chunk_rows / form.steps()), 1,
                           most_cases);
}

void CaseSet::for_each_chunk(Index chunk_rows, const Visit& visit) const {
  const auto visit_all = [&](const Batch& batch, Interval cases) {
    const Rows rows = batch.rows(cases.count);
    for (const Interval chunk : cut({0, rows.count()}, chunk_rows))
      visit(rows.slice(chunk), cases.first * steps() + chunk.first);
  };
  if (const Batch* batch = kept()) return visit_all(*batch, own());
  const Index at_once = std::min(origin_->cases_at_once(), std::max<Index>(chunk_rows / steps(), 1));
  Batch& batch = origin_->passing;
  for (const Interval cases : cut(own(), at_once)) {
    if (batch.capacity() < cases.count) {
      batch = {};
      batch = Batch(origin_->backend, origin_->form, cases.count);
    }
    load(cases.numbers(), batch.parts({0, cases.count}));
    visit_all(batch, cases);
  }
}

void CaseSet::fetch(std::vector<Index> positions, const std::vector<Tensor>& parts) const {
  const Batch* batch = kept();
  if (batch == nullptr) return load(std::move(positions), parts);
  Backend& backend = origin_->backend;
  const Index count = std::ssize(positions);
  const Interval mine = own();
  for (Index& position : positions) position -= mine.first;
  if (origin_->case_numbers.rows < count) origin_->case_numbers = Buffer(backend, DType::i32, count, 1);
  const Tensor numbers = origin_->case_numbers.top(count);
  copy_in(backend, positions, numbers);
  const std::vector<Tensor> all = batch->parts({0, mine.count});
  for (std::size_t k = 0; k < all.size(); ++k) {
    if (all[k]) backend.run(op::Gather{by_case(all[k], mine.count), numbers, by_case(parts[k], count)});
  }
}

// Each rank fills in its own cases among zeros, so the sum is exact.
void CaseSet::collect(const std::vector<Index>& positions, Batch& batch) const {
  Communicator& communicator = origin_->communicator;
  if (!communicator.is_alone()) {
    batch = {};
    batch = Batch(origin_->backend, origin_->form, std::ssize(positions));
  }
  const auto is_own = [mine = own()](Index position) { return mine.contains(position); };
  for (auto first = positions.begin();
       (first = std::find_if(first, positions.end(), is_own)) != positions.end();) {
    const auto end = std::find_if_not(
        first, first + std::min<Index>(positions.end() - first, origin_->cases_at_once()), is_own);
    fetch({first, end}, batch.parts({first - positions.begin(), end - first}));
    first = end;
  }
  for (const Tensor& part : batch.parts({0, batch.capacity()})) communicator.sum(origin_->backend, part);
}

Sample::Sample(const CaseSet& source, Index count, MemoryPlan& plan)
    : CaseSet(source.origin()), source_(source), chosen_(std::min(count, source.count())) {
  count_ = chosen_.count();
  own_ = chosen_.positions_in(source.own());
  reserve(is_whole() ? source.most_rows() / steps() : likely_share(*origin_, count_), plan);
}

Sample::Sample(const CaseSet& source, Selection chosen, MemoryPlan& plan)
    : CaseSet(source.origin()), source_(source) {
  count_ = chosen.count();
  reserve(chosen.positions_in(source.own()).count, plan);
  take(std::move(chosen));
}

void Sample::reserve(Index capacity, MemoryPlan& plan) {
  capacity_ = capacity;
  if (!is_whole() && capacity > 0 && plan.take_for_cases(capacity, origin_->form))
    kept_ = Batch(origin_->backend, origin_->form, capacity);
}

void Sample::draw(std::uint64_t seed, std::uint64_t stream) {
  if (!is_whole()) take(Random(seed, Random::Use::batches, stream).select(count_, source_.count()));
}

void Sample::take(Selection chosen) {
  chosen_ = std::move(chosen);
  own_ = chosen_.positions_in(source_.own());
  if (is_whole() || kept() == nullptr) return;
  for (const Interval cases : cut(own_, origin_->cases_at_once()))
    load(cases.numbers(), kept_.parts({cases.first - own_.first, cases.count}));
}

void Sample::load(std::vector<Index> positions, const std::vector<Tensor>& parts) const {
  chosen_.look_up(positions);
  source_.fetch(std::move(positions), parts);
}

}  // namespace hf
