#include "cli/progress.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace hf::cli {
namespace {

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string as_duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", std::ceil(seconds));
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

Progress::Progress(const TrainOptions& limits, bool is_quiet)
    : max_updates_(limits.max_updates),
      max_seconds_(limits.max_seconds),
      is_quiet_(is_quiet),
      is_live_(can_redraw()) {}

void Progress::clear() {
  if (has_live_line_) std::fputs("\r\x1b[K", stderr);
  has_live_line_ = false;
}

void Progress::print(const std::string& text) {
  clear();
  if (!is_quiet_) std::fputs(printable(text).c_str(), stderr);
}

void Progress::show(const Update& update) {
  if (is_quiet_) return;
  if (update.stage > stage_) {
    print(update.stage == Stage::trial
              ? "trying other nets, or no weight decay, to see what does best on held-out rows\n"
              : "going on with the validation rows too\n");
    stage_ = update.stage;
  }
  if (!first_) first_ = update;
  is_live_ ? show_live(update) : show_plainly(update);
}

void Progress::show_plainly(const Update& update) {
  constexpr Index every_update = 200;
  constexpr double later_seconds = 0.5;
  if (update.number >= first_->number + every_update && update.seconds < shown_at_ + later_seconds) return;
  shown_at_ = update.seconds;
  const auto validation_cell = [&](const std::string& text) {
    return first_->validation_loss ? fmt::format(" {:>11}", text) : "";
  };
  if (update.number == first_->number) {
    print(fmt::format("\n{:>6} {:>11}{} {:>9} {:>9} {:>6} {:>8} {:>5} {:>8}\n", "update", "loss",
                      validation_cell("validation"), "decay", "damping", "ratio", "cg steps", "step",
                      "seconds"));
  }
  print(fmt::format(
      "{:>6} {:>11.4e}{} {:>9.2e} {:>9.2e} {:>6.2f} {:>8} {:>5.2f} {:>8.2f}\n", update.number, update.loss,
      validation_cell(update.validation_loss ? fmt::format("{:.4e}", *update.validation_loss) : "-"),
      update.weight_decay, update.damping, std::clamp(update.reduction_ratio, -99.0, 99.0), update.cg_steps,
      update.step_length, update.seconds));
}

// A run may converge at any update, so only the time to its limits can be known.
std::string Progress::time_left(const Update& update) const {
  constexpr std::size_t bar_width = 12;
  if (!max_updates_ && !max_seconds_)
    return fmt::format("update {}, {}", update.number, as_duration(update.seconds));
  const double most_updates = max_updates_ ? static_cast<double>(*max_updates_) : INFINITY;
  const double spent = update.seconds - first_->seconds;
  const double each = update.number > first_->number
                          ? spent / static_cast<double>(update.number - first_->number)
                          : update.seconds / static_cast<double>(update.number);
  const double left = std::clamp(max_seconds_.value_or(INFINITY) - spent, 0.0,
                                 each * (most_updates - static_cast<double>(update.number)));
  const double done =
      std::max(static_cast<double>(update.number) / most_updates, spent / max_seconds_.value_or(INFINITY));
  return fmt::format("[{:<{}}] {}{}, at most {} left",
                     std::string(static_cast<std::size_t>(std::min(1.0, done) * bar_width), '='), bar_width,
                     update.number, max_updates_ ? fmt::format("/{}", *max_updates_) : "", as_duration(left));
}

void Progress::show_live(const Update& update) {
  constexpr double refresh_seconds = 0.1;
  if (has_live_line_ && update.seconds < shown_at_ + refresh_seconds) return;
  shown_at_ = update.seconds;
  std::string line = time_left(update) +
                     (update.member > 0 ? fmt::format(", net {}", update.member + 1) : "") +
                     fmt::format(", loss {:.4g}", update.loss);
  if (update.validation_loss) line += fmt::format(", validation {:.4g}", *update.validation_loss);
  std::fputs(fmt::format("\r{}\x1b[K", line.substr(0, terminal_width() - 1)).c_str(), stderr);
  has_live_line_ = true;
}

}  // namespace hf::cli
