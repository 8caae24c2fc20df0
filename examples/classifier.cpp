// Recognises handwritten digits.
//
//   classifier MNIST_FOLDER [small]

#include <cstdio>

#include "mnist.hpp"

namespace {

double accuracy(const hf::Network& net, const Images& images) {
  const hf::Matrix chances = net.predict(images.view());
  double right = 0;
  for (hf::Index row = 0; row < images.count; ++row) {
    const double* first = chances.data() + row * chances.cols();
    right += std::max_element(first, first + chances.cols()) - first == images.labels[row] ? 1 : 0;
  }
  return right / static_cast<double>(images.count);
}

hf::Next report(const hf::Update& update) {
  std::printf("update %2ld  loss %.4f  %3ld CG steps\n", update.number, update.loss, update.cg_steps);
  return hf::Next::proceed;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: classifier MNIST_FOLDER [small]\n");
    return 2;
  }
  const bool small = argc > 2;
  const Images training = read_images(argv[1], "train", small ? 1000 : 60000);
  const Images test = read_images(argv[1], "t10k", small ? 1000 : 10000);

  hf::Network net(hf::make_backend(),
                  hf::mlp({training.pixels, small ? 24 : 256, 10}, hf::relu(), hf::softmax_loss()));
  hf::train(net, {training.view(), training.labels},
            {.max_updates = small ? 10 : 40,
             .weight_decay = 1e-4,

             .callback = report});

  const double result = accuracy(net, test);
  std::printf("test accuracy %.2f%%\n", 100 * result);
  return result > (small ? 0.83 : 0.975) ? 0 : 1;
}
