// Models Bach's chorales, in the split of Boulanger-Lewandowski, Bengio and Vincent (2012): given the frames
// so far, the chance that each of the 88 keys sounds in the next. The score is the negative log-likelihood of
// a frame.
//
//   chorales jsb-chorales-quarter.json [small]

#include <cstdio>
#include <fstream>

#include <hf/hf.hpp>
#include <nlohmann/json.hpp>

namespace {

constexpr hf::Index keys = 88, lowest_note = 21;

struct Chorales {
  hf::Dataset sequences;
  hf::Index predicted_frames;

  double loss_per_frame(const hf::Network& net) const {
    return hf::mean_loss(net, sequences) * static_cast<double>(sequences.lengths.rows) /
           static_cast<double>(predicted_frames);
  }
};

/// Each piece is a list of frames, and each frame a list of MIDI notes.
Chorales read_chorales(const nlohmann::json& pieces) {
  std::vector<std::vector<float>> rolls;
  rolls.reserve(pieces.size());
  std::vector<hf::Series> series;
  hf::Index predicted_frames = 0;
  for (const nlohmann::json& frames : pieces) {
    std::vector<float>& roll = rolls.emplace_back(frames.size() * keys);
    for (std::size_t t = 0; t < frames.size(); ++t) {
      for (const hf::Index note : frames[t]) roll.at(t * keys + note - lowest_note) = 1;
    }
    const hf::Index steps = std::ssize(frames) - 1;
    series.push_back({{roll.data(), steps, keys}, {roll.data() + keys, steps, keys}});
    predicted_frames += steps;
  }
  return {hf::sequences(series), predicted_frames};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: chorales jsb-chorales-quarter.json [small]\n");
    return 2;
  }
  const bool small = argc > 2;
  const nlohmann::json sets = nlohmann::json::parse(std::ifstream(argv[1]));
  const Chorales training = read_chorales(sets.at("train")), validation = read_chorales(sets.at("valid")),
                 test = read_chorales(sets.at("test"));

  // Short solves on small batches regularise, which matters more here than a low training loss.
  hf::Network net(hf::make_backend(),
                  hf::rnn({keys, small ? 16 : 100, keys}, hf::Cell::gru, hf::tanh(), hf::logistic_loss()));
  const hf::Summary summary = hf::train(net, training.sequences, validation.sequences,
                                        {.max_updates = small ? 20 : 200,
                                         .weight_decay = 0.03,
                                         .curvature_batch = 30,
                                         .preconditioner = hf::Preconditioner::none,
                                         .cg = {.max_steps = 10}});

  const double loss = test.loss_per_frame(net);
  std::printf(
      "loss a frame: training %.3f, validation %.3f, test %.3f, after %ld products and %.1f s on %s\n",
      training.loss_per_frame(net), validation.loss_per_frame(net), loss, summary.products, summary.seconds,
      net.backend().description().c_str());
  return loss <= (small ? 10 : 8.7) ? 0 : 1;
}
