#pragma once

#include "cpu/mlp/mlp_block.hpp"

namespace hf::cpu {

/// A team takes its share of the cases through the fused sweep, a block at a time. Either each thread is a
/// team, and never waits for another, or all threads are one team, and split each layer.
template <class T>
class MlpPlan {
 public:
  MlpPlan(const Threads& threads, const op::Mlp& net) : threads_(threads), rows_(net.rows()) {
    const Index parameters = net.layers.back().end, panels = ceil_div(rows_, panel_width<T>);
    Index most_cases = 512;
    if (threads_work_alone(parameters)) {
      teams_ = threads.parts_for(panels, ceil_div(panel_width<T> * parameters, products_per_cost));
      // Every thread has a block of its own, so a wide layer gets fewer cases.
      constexpr Index layer_elements = 1 << 18;
      most_cases =
          std::min<Index>(round_up(ceil_div(layer_elements, widest_layer(net)), panel_width<T>), 256);
    } else {
      team_size_ = threads.count();
    }
    block_cases_ = std::min(most_cases, ceil_div(panels, teams_) * panel_width<T>);
  }

  int teams() const { return teams_; }
  Index block_cases() const { return block_cases_; }

  /// Calls `work(block, team, whether it is the team's first)` until the cases are covered.
  template <class Work>
  void for_blocks(Work&& work) const {
    threads_.split(teams_, teams_, [&](int team, Range /*teams*/) {
      const Range share = share_of(rows_, team, teams_, panel_width<T>);
      for (Index block = 0, blocks = ceil_div(share.size(), block_cases_); block < blocks; ++block) {
        const Range cases = share_of(share.size(), block, blocks, panel_width<T>);
        work(MlpBlock<T>{Threads(team_size_), {share.first + cases.first, share.first + cases.last}}, team,
             block == 0);
      }
    });
  }

 private:
  /// Alone, a thread reads all the weights and fills a whole vector of parameters. That takes a small net, or
  /// enough cases to pay for it.
  bool threads_work_alone(Index parameters) const {
    constexpr Index small_net = 1 << 15, large_net = 1 << 20, enough_cases = 128;
    return parameters <= small_net || (parameters <= large_net && rows_ >= enough_cases * threads_.count());
  }

  Threads threads_;
  Index rows_;
  int teams_ = 1;
  int team_size_ = 1;
  Index block_cases_;
};

}  // namespace hf::cpu
