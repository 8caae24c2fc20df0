// The deep autoencoder of Martens, "Deep learning via Hessian-free optimization" (2010), with his recipe.
// The default method, which `hfopt-bench autoencoder` runs, gets there far sooner, with a higher test error.
// The full run wants a GPU. The error is the squared difference, summed over pixels and averaged over images.
//
//   autoencoder MNIST_FOLDER [full|small] [SEED]

#include <chrono>
#include <cstdio>

#include "mnist.hpp"

namespace {

struct Scale {
  std::vector<hf::Index> encoder;
  hf::Index images;
  hf::Index cg_steps;
  double first_damping;
  double training_goal;
  double test_goal;
};

/// Logistic units down to a linear code layer, and the same widths back up.
hf::Architecture mirrored(const std::vector<hf::Index>& encoder) {
  std::vector<hf::Index> widths = encoder;
  widths.insert(widths.end(), encoder.rbegin() + 1, encoder.rend());
  hf::Architecture architecture = hf::mlp(widths, hf::logistic(), hf::logistic_loss());
  architecture.layers[encoder.size() - 2].activation = hf::linear();
  return architecture;
}

double reconstruction_error(const hf::Network& net, const Images& images) {
  constexpr hf::Index at_once = 2000;
  std::vector<float> copies(at_once * images.pixels);
  double total = 0;
  for (hf::Index first = 0; first < images.count; first += at_once) {
    const hf::Index count = std::min(at_once, images.count - first);
    const float* originals = &images.values[first * images.pixels];
    net.predict({originals, count, images.pixels}, {copies.data(), count, images.pixels});
    for (hf::Index k = 0; k < count * images.pixels; ++k) {
      const double error = copies[k] - originals[k];
      total += error * error;
    }
  }
  return total / static_cast<double>(images.count);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: autoencoder MNIST_FOLDER [full|small] [SEED]\n");
    return 2;
  }
  const Scale scale = argc > 2 && std::string(argv[2]) == "small"
                          ? Scale{{784, 24, 8}, 200, 15, 1, 35, 48}
                          : Scale{{784, 1000, 500, 250, 30}, 60000, 250, 45, 1.64, 2.85};
  const std::uint64_t seed = argc > 3 ? std::stoull(argv[3]) : 0;
  const Images training = read_images(argv[1], "train", scale.images);
  const Images test = read_images(argv[1], "t10k", scale.images);

  hf::Network net(hf::make_backend({.math = hf::Math::tf32}), mirrored(scale.encoder),
                  {.seed = seed, .initialization = {.scheme = hf::Initialization::Scheme::sparse}});

  double training_error = 0, training_seconds = 0, evaluation_seconds = 0;
  const auto evaluate = [&](const hf::Update& update) {
    const bool is_near = training_error <= 1.1 * scale.training_goal;
    if (!is_near && update.number % 5 != 0) return hf::Next::proceed;
    const auto start = std::chrono::steady_clock::now();
    training_seconds = update.seconds - evaluation_seconds;
    training_error = reconstruction_error(net, training);
    std::printf("update %3ld  %6.2f s  %5ld products  damping %.1e  ratio %5.2f  error %.3f\n", update.number,
                training_seconds, update.products, update.damping, update.reduction_ratio, training_error);
    evaluation_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return training_error <= scale.training_goal ? hf::Next::stop : hf::Next::proceed;
  };
  const hf::Summary summary = hf::train(net, {training.view(), training.view()},
                                        {.max_updates = 400,
                                         .weight_decay = 1e-5,
                                         .seed = seed,
                                         .curvature_batch = 7500,

                                         .damping = {.initial = scale.first_damping},
                                         .cg = {.max_steps = scale.cg_steps},
                                         .callback = evaluate,
                                         .method = hf::Method::classic});

  const double test_error = reconstruction_error(net, test);
  std::printf("training error %.3f, test error %.3f, after %ld products and %.1f s of training on %s\n",
              training_error, test_error, summary.products, training_seconds,
              net.backend().description().c_str());
  return training_error <= scale.training_goal && test_error <= scale.test_goal ? 0 : 1;
}
