// Predicts the strength of concrete from its recipe. hf::Model does the scaling, and hf::fit holds out rows.
//
//   regression data/concrete.csv [MODEL]

#include <cstdio>

#include <hf/hf.hpp>

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: regression TABLE [MODEL]\n");
    return 2;
  }
  const hf::Table table = hf::read_table(argv[1]);
  hf::Model model(hf::make_backend(), table, {.hidden = {32, 32}});
  const hf::Fit fit = hf::fit(model, table);
  if (argc > 2) hf::save(model, argv[2]);

  const double rmse = fit.validation.value().rmse.value();
  std::printf("%sRMSE on held-out rows: %.2f\n", model.describe().c_str(), rmse);
  std::printf("first row: predicted %.1f, measured %.1f\n", model.predict(table).number(0, 0),
              table.number(0, table.cols() - 1));
  return rmse < 6 ? 0 : 1;
}
