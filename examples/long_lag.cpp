// Trains a plain tanh RNN on a task whose answer depends on inputs long before it. The task is solved when
// under 1% of 10,000 fresh sequences have a wrong answer. The full runs want a GPU.
//
//   long_lag TASK [LAG] [SEED] [SECONDS]

#include <cstdio>

#include "long_lag_tasks.hpp"

int main(int argc, char** argv) {
  const int lag = argc > 2 ? std::stoi(argv[2]) : 100;
  const std::uint64_t seed = argc > 3 ? std::stoull(argv[3]) : 0;
  const double seconds = argc > 4 ? std::stod(argv[4]) : 60;
  const std::map<std::string, Task> tasks = long_lag_tasks(lag);
  if (argc < 2 || !tasks.contains(argv[1]) || lag < 10) {
    std::fprintf(stderr, "usage: long_lag TASK [LAG, from 10] [SEED] [SECONDS]\ntasks:");
    for (const auto& entry : tasks) std::fprintf(stderr, " %s", entry.first.c_str());
    std::fprintf(stderr, "\n");
    return 2;
  }
  const Task& task = tasks.at(argv[1]);

  // From a lag of 100 on, the sizes are Martens and Sutskever's. Shorter lags need less.
  const int width = std::clamp(lag, 20, 100), curvature_batch = 10 * width, gradient_batch = 100 * width;
  std::mt19937_64 engine(seed);
  const Examples training(task, task.batches * gradient_batch, engine), probe(task, 1000, engine);

  // An orthogonal matrix of radius 1 forgets nothing, for as long as small inputs keep the units linear.
  // Strong structural damping keeps the first steps from throwing that memory away. With plain CG, a
  // first damping of 0.1 and structural damping of 0.03 or less, neither memorisation task is solved in 4 s.
  hf::Network net(hf::make_backend({.math = hf::Math::tf32}),
                  hf::rnn({task.inputs, width, task.outputs}, hf::Cell::elman, hf::tanh(),
                          task.outputs == 1 ? hf::squared_loss() : hf::softmax_loss()),
                  {.seed = seed, .initialization = {.scale = 0.1, .spectral_radius = 1}});

  const auto stop_when_solved = [&](const hf::Update& update) {
    if (update.number % 3 != 0) return hf::Next::proceed;
    const double failures = probe.failures(net);
    std::printf("update %3ld  %6.2f s  %6ld products  loss %.5f  wrong %5.1f%%\n", update.number,
                update.seconds, update.products, update.loss, 100 * failures);
    return failures <= 0.003 ? hf::Next::stop : hf::Next::proceed;
  };
  hf::TrainOptions options{.max_updates = 10000,
                           .max_seconds = seconds,
                           .seed = seed,
                           .gradient_batch = gradient_batch,
                           .curvature_batch = curvature_batch,
                           .damping = {.initial = 10},
                           .callback = stop_when_solved,
                           .structural_damping = 0.3};
  // In XOR neither input says anything alone. Long plain solves find the pair, and the default's ten steps do
  // not.
  if (std::string(argv[1]) == "xor") {
    options.method = hf::Method::classic;
    options.preconditioner = hf::Preconditioner::none;
    options.cg.max_steps = 300;
  }
  const hf::Summary summary = hf::train(net, training, options);

  const double failures = Examples(task, 10000, engine).failures(net);
  std::printf("%s, lag %d, seed %lu: %s, %.2f%% wrong after %ld products and %.1f s\n", argv[1], lag, seed,
              failures < 0.01 ? "solved" : "NOT solved", 100 * failures, summary.products, summary.seconds);
  return failures < 0.01 ? 0 : 1;
}
