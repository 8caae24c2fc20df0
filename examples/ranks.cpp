// Several processes train one net, each on the cases that it has made: mpirun -n 4 ranks

#include <cmath>
#include <cstdio>
#include <vector>

#include <hf/mpi.hpp>

namespace {

double curve(double x) { return std::exp(-x) * std::sin(4 * x); }

/// Each rank has one stretch of [-1, 1], so none could learn the whole curve alone.
bool train_together(const hf::Group& group) {
  constexpr int own_cases = 100;
  std::vector<double> x, y;
  for (int k = 0; k < own_cases; ++k) {
    x.push_back(-1 + 2 * (group.rank() + k / (own_cases - 1.0)) / group.size());
    y.push_back(curve(x.back()));
  }
  // The same seed gives every rank the same first weights, and training keeps them the same.
  hf::Network net(hf::make_backend({}, group), hf::mlp({1, 16, 16, 1}), {.dtype = hf::DType::f64});
  const hf::Summary summary =
      hf::train(net, {.inputs = x, .targets = y, .group = group}, {.max_updates = 80, .weight_decay = 0});

  double worst = 0;
  for (const double probe : {-0.9, -0.3, 0.3, 0.9})
    worst = std::fmax(worst, std::abs(net.predict(hf::Matrix{{probe}})(0, 0) - curve(probe)));
  if (group.rank() == 0)
    std::printf("%d ranks: off by at most %.1e, after %ld updates\n", group.size(), worst, summary.updates);
  return worst < 1e-3;
}

}  // namespace

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  const bool is_right = train_together(hf::mpi_group(MPI_COMM_WORLD));
  MPI_Finalize();
  return is_right ? 0 : 1;
}
