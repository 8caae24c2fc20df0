#pragma once

// Reads a folder with MNIST's four files, or Fashion-MNIST's, which have the same names.

#include <algorithm>
#include <string>
#include <vector>

#include <hf/hf.hpp>

struct Images {
  hf::Index count = 0;
  hf::Index pixels = 0;
  std::vector<float> values;  ///< From 0 to 1.
  std::vector<int> labels;

  hf::ConstView view() const { return {values.data(), count, pixels}; }
};

/// `set` is "train" or "t10k".
inline Images read_images(const std::string& folder, const std::string& set, hf::Index at_most) {
  const hf::Matrix images = hf::read_array(folder + "/" + set + "-images-idx3-ubyte.gz");
  const hf::Matrix labels = hf::read_array(folder + "/" + set + "-labels-idx1-ubyte.gz");
  const hf::Index count = std::min({at_most, images.rows(), labels.rows()});
  Images result{count,
                images.cols(),
                {images.data(), images.data() + count * images.cols()},
                {labels.data(), labels.data() + count}};
  for (float& value : result.values) value /= 255;
  return result;
}
