// Identifies the Silverbox, an electronic oscillator with a cubic spring (Wigren and Schoukens 2013): from
// the input voltage alone, the net must reproduce the output voltage of a test that it has never seen.
//
//   silverbox SNLS80mV.csv [small]

#include <cmath>
#include <cstdio>

#include <hf/hf.hpp>

namespace {

/// About each signal's standard deviation, in volts.
constexpr double input_scale = 0.022, output_scale = 0.054;

struct Recording {
  std::vector<double> input, output;

  Recording(const hf::Table& table, hf::Index first, hf::Index last) {
    for (hf::Index row = first; row < last; ++row) {
      input.push_back(table.number(row, 0) / input_scale);
      output.push_back(table.number(row, 1) / output_scale);
    }
  }

  /// The oscillator rings for a while, so a window needs a long warm-up to find its state.
  hf::Dataset windows() const { return hf::sequences({{input, output}}, {.window = 350, .warm_up = 150}); }

  /// Of a free run, without the first 50 samples.
  double rmse_in_millivolts(const hf::Network& net) const {
    const hf::Matrix predicted = net.predict(input);
    double squares = 0;
    for (hf::Index row = 50; row < predicted.rows(); ++row)
      squares += std::pow(predicted(row, 0) - output[row], 2);
    return 1000 * output_scale * std::sqrt(squares / static_cast<double>(predicted.rows() - 50));
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: silverbox SNLS80mV.csv [small]\n");
    return 2;
  }
  const bool small = argc > 2;
  const hf::Table table = hf::read_table(argv[1]);
  // The benchmark's training rows are 40650 to 105711. The last of them choose the weights to keep.
  const Recording training(table, 40650, small ? 50000 : 95650), validation(table, 95650, 105712),
      test(table, 105712, 127400);

  // Small inputs start the net out as a linear system, which the oscillator nearly is.
  hf::Network net(hf::make_backend(), hf::rnn({1, small ? 8 : 32, 1}), {.initialization = {.scale = 0.1}});
  const hf::Summary summary = hf::train(net, training.windows(), validation.windows(),
                                        {.max_updates = small ? 60 : 150, .curvature_batch = 40});

  const double error = test.rmse_in_millivolts(net);
  std::printf("free-run RMSE: validation %.3f mV, test %.3f mV, after %ld products and %.1f s on %s\n",
              validation.rmse_in_millivolts(net), error, summary.products, summary.seconds,
              net.backend().description().c_str());
  return error <= (small ? 1.5 : 0.5) ? 0 : 1;
}
