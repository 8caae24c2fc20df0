#pragma once

#include "hf/core/base/random.hpp"
#include "hf/equation/system.hpp"
#include "hf/solver/objective/linearization.hpp"

namespace hf {

/// A field or an unknown constant is offset + scale * the number that is trained.
struct Scaling {
  double offset = 0, scale = 1;
};

/// A chain of dense layers from the variables to the fields, on the host. Each layer's bias is the last
/// column of its matrix, whose input is 1 in a jet's value and 0 in its derivatives. So a layer treats all
/// rows alike.
struct FieldNet {
  /// Its weights are 0, and so are its unknowns.
  FieldNet(std::vector<Side> box, const std::vector<Index>& hidden, Activation units,
           std::vector<Scaling> of_fields, std::vector<Scaling> of_unknowns);

  Index inputs() const { return widths.front(); }
  Index layers() const { return std::ssize(widths) - 1; }
  Index size() const { return std::ssize(parameters); }
  std::vector<Index> hidden() const { return {widths.begin() + 1, widths.end() - 1}; }
  /// Those of the layers, and then one row with the unknown constants if there are any.
  std::vector<WeightMatrix> matrices() const;
  Index first_unknown() const;

  /// The first layer's weights are multiplied by the gain, which so sets the net's frequencies.
  void draw_weights(double gain, Random& random);
  /// The same function with wider layers. The new units are drawn as above, and nothing uses them yet.
  FieldNet widened(const std::vector<Index>& hidden, double gain, Random& random) const;

  /// Writes the inputs for one row of a point's jet, the bias's last, over zeros.
  void write_inputs(const double* point, const Partial& partial, double* row) const;

  std::vector<Side> sides;
  std::vector<Index> widths;  ///< From the inputs to the fields. A periodic variable has two inputs.
  Activation activation;
  std::vector<Scaling> fields, unknowns;
  std::vector<double> parameters;
};

/// The size of that derivative of a function that varies by 1 over half of the box.
double natural_size(const Partial& partial, const std::vector<Side>& sides);

/// Throws InputError, with its name, unless jets can go through the activation.
void require_smooth(const Activation& activation);

}  // namespace hf
