#include "datasets/pipe.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "datasets/formats/cell_text.hpp"

namespace tessera::datasets {

Pipe::Pipe(const Readers& readers, const std::string& path, Reading reading, std::size_t lines)
    : readers_(readers),
      reading_(std::move(reading)),
      lines_(lines),
      source_(nullptr, gzclose),
      batch_(nullptr, std::fclose) {
  reading_.shown_name = path == "-" ? "standard input" : path;
  if (!readers.cluster.is_root()) return;
  source_.reset(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"));
  if (!source_)
    throw InputError(fmt::format("cannot read {}: {}", reading_.shown_name, std::strerror(errno)));
  gzbuffer(source_.get(), 1U << 17U);
}

// It goes on past its lines while a quote is open.
std::string Pipe::read_lines() {
  std::string text;
  std::vector<char> part(1 << 16);
  std::size_t quote = std::string::npos;
  for (std::size_t lines = 0;
       lines < lines_ || (quote != std::string::npos && text.size() - quote <= longest_quote);) {
    const z_off_t before = gztell(source_.get());
    if (gzgets(source_.get(), part.data(), static_cast<int>(part.size())) == nullptr) break;
    std::size_t at = text.size();
    text.append(part.data(), gztell(source_.get()) - before);
    for (at = text.find('"', at); at != std::string::npos; at = text.find('"', at + 1))
      quote = quote == std::string::npos ? at : std::string::npos;
    lines += text.back() == '\n' ? 1 : 0;
    if (text.back() != '\n' && lines >= lines_) --lines;
  }
  int status = Z_OK;
  const char* cause = gzerror(source_.get(), &status);
  if (status != Z_OK)
    throw InputError(fmt::format("cannot read {}: {}", reading_.shown_name, cause));
  return text;
}

std::unique_ptr<Table> Pipe::next(const Schema* known) {
  const std::string text = readers_.cluster.broadcast(source_ ? read_lines() : "");
  if (known != nullptr && text.empty()) return nullptr;
  seen_.add(text);

  batch_.reset(fdopen(memfd_create("tessera-batch", MFD_CLOEXEC), "w"));
  for (const std::string* part : {&std::as_const(head_), &text}) {
    if (!batch_ || std::fwrite(part->data(), 1, part->size(), batch_.get()) != part->size() ||
        std::fflush(batch_.get()) != 0)
      throw Error(fmt::format("cannot hold a batch of {}: {}; lower --batch-rows",
                              reading_.shown_name, std::strerror(errno)));
  }
  auto table = std::make_unique<Table>(
      readers_, fmt::format("/proc/self/fd/{}", fileno(batch_.get())), reading_, known);
  const Layout& layout = table->layout();
  if (!layout.has_lines)
    throw InputError(fmt::format("{} is {}, and only text can come through a pipe",
                                 reading_.shown_name, layout.format));
  reading_.lines_left_out += std::ranges::count(text, '\n');
  if (known != nullptr) return table;

  // Later batches are read as this one was.
  head_ = text.substr(0, layout.begin);
  reading_.lines_left_out -= std::ranges::count(head_, '\n');
  reading_.format = table->is_sparse() ? "libsvm" : "table";
  reading_.first_part = std::make_shared<Layout>(layout);
  reading_.first_index = layout.first_index;
  return table;
}

}  // namespace tessera::datasets
