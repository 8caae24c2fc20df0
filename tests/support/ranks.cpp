#include "tests/support/ranks.hpp"

#include <barrier>
#include <cstring>
#include <thread>

#include "hf/core/backend/transfer.hpp"
#include "hf/core/ranks/communicator.hpp"

namespace hf::test {
namespace {

struct Meeting {
  std::barrier<> barrier;
  std::vector<std::span<const std::byte>> brought;

  explicit Meeting(int ranks) : barrier(ranks), brought(ranks) {}
};

class ThreadTransport final : public Transport {
 public:
  ThreadTransport(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  Place place() const override {
    const int size = static_cast<int>(meeting_.brought.size());
    return {rank_, size, 0, rank_};
  }

  void gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    meeting_.brought[rank_] = own;
    meeting_.barrier.arrive_and_wait();
    for (auto next = all.begin(); const std::span<const std::byte> each : meeting_.brought) {
      if (each.size() != own.size()) abort("the ranks brought different sizes");
      next = std::ranges::copy(each, next).out;
    }
    meeting_.barrier.arrive_and_wait();
  }

  void sum(const Tensor& row) override {
    with_element(row.dtype, [&]<class T>() {
      const std::span<T> own(row.row<T>(0), row.cols);
      std::vector<T> all(own.size() * meeting_.brought.size());
      gather(std::as_bytes(own), std::as_writable_bytes(std::span(all)));
      std::ranges::fill(own, 0);
      for (std::size_t k = 0; k < all.size(); ++k) own[k % own.size()] += all[k];
    });
  }

  [[noreturn]] void abort(const std::string& message) override {
    log_to_stderr(message);
    std::abort();
  }

 private:
  Meeting& meeting_;
  int rank_;
};

}  // namespace

void on_ranks(const std::function<void(const Group&)>& body) {
  if (launched_group() != nullptr) return body(*launched_group());
  for (const int ranks : {1, 2, 3}) {
    Meeting meeting(ranks);
    std::vector<std::jthread> threads;
    threads.reserve(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      threads.emplace_back([&, rank] {
        INFO("on rank ", rank, " of ", ranks);
        const Group group = Communicator::group_over(std::make_unique<ThreadTransport>(meeting, rank));
        CHECK_NOTHROW(group.together([&] { body(group); }));
      });
    }
  }
}

Dataset shard_of(const Dataset& data, const Group& group) {
  const Index cases = data.inputs.rows / data.steps;
  const auto start = [&](Index rank) {
    const Index from_end = group.size() - rank;
    return from_end == 0 ? cases : from_end == 1 && rank > 0 ? ceil_div(cases, 4) : 0;
  };
  const Index first = start(group.rank()), count = start(group.rank() + 1) - first;
  Dataset shard = data;
  shard.group = group;
  shard.lengths = as_column(shard.lengths);
  std::vector<ConstView*> of_rows{&shard.inputs, &shard.targets, &shard.weights, &shard.output_weights};
  for (LayerTargets& layer : shard.layer_targets)
    of_rows.insert(of_rows.end(), {&layer.targets, &layer.output_weights});
  for (ConstView* view : of_rows) {
    if (view->rows == data.inputs.rows) *view = slice_rows(*view, first * data.steps, count * data.steps);
  }
  for (ConstView* view : {&shard.lengths, &shard.initial_states}) {
    if (!is_absent(*view)) *view = slice_rows(*view, first, count);
  }
  return shard;
}

}  // namespace hf::test
