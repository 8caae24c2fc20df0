#include "hf/io/file/mapped_file.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace hf {

std::shared_ptr<const MappedFile> MappedFile::open(const std::filesystem::path& path) {
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path, error);
  const int descriptor = error || path == "-" ? -1 : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  void* memory = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  close(descriptor);
  if (memory == MAP_FAILED) return nullptr;  // NOLINT(performance-no-int-to-ptr): the system's own macro
  return std::make_shared<const MappedFile>(std::string_view(static_cast<const char*>(memory), size));
}

MappedFile::~MappedFile() { munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

// The pages stay in the system's cache, so touching them again costs no more than a page fault.
void MappedFile::has_read(std::size_t window, std::size_t overhang) const {
  if (window == newest_window_) return;
  const std::scoped_lock lock(mutex_);
  const auto is_open = [&](std::size_t one) { return std::ranges::count(open_windows_, one) > 0; };
  if (is_open(window)) return;
  open_windows_.push_back(newest_window_ = window);
  if (open_windows_.size() <= most_open_windows) return;
  const std::size_t left = open_windows_.front();
  open_windows_.pop_front();
  // The system maps a few pages ahead of a read.
  const std::string_view pages =
      bytes_.substr(left * window_bytes, window_bytes + (is_open(left + 1) ? 0 : window_bytes + overhang));
  madvise(const_cast<char*>(pages.data()), pages.size(), MADV_DONTNEED);
}

}  // namespace hf
