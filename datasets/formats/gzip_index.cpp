#include "datasets/formats/gzip_index.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <utility>

namespace tessera::datasets {
namespace {

constexpr int raw_deflate = -MAX_WBITS, gzip_member = MAX_WBITS + 16, trailer_bytes = 8;
using PlaceWords = std::array<std::uint64_t, 4>;
using GzipWindow = std::array<Bytef, 1 << MAX_WBITS>;

}  // namespace

InputError damaged_gzip(const std::string& name) {
  return InputError(fmt::format("{} is a gzip file that is truncated or damaged", name));
}

// It goes on through a file's members, and ignores whatever follows the last, as gzip does.
class GzipIndex::Inflater {
 public:
  Inflater(const std::string& path, const Place* place)
      : offset(place == nullptr ? 0 : place->offset),
        path_(path),
        file_(path, std::ios::binary),
        is_raw_(place != nullptr) {
    if (inflateInit2(&stream_, is_raw_ ? raw_deflate : gzip_member) != Z_OK) throw std::bad_alloc();
    if (place == nullptr) return;
    packed_offset_ = place->packed_offset;
    file_.seekg(static_cast<std::streamoff>(packed_offset_ - 1));
    inflatePrime(&stream_, place->bits, file_.get() >> (8 - place->bits));
    GzipWindow window{};
    uLongf length = window.size();
    uncompress(window.data(), &length, place->window.data(), place->window.size());
    inflateSetDictionary(&stream_, window.data(), static_cast<uInt>(length));
  }
  ~Inflater() { inflateEnd(&stream_); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  // Stops at the end of a block, if not before. Returns how many bytes it has made.
  std::size_t inflate_into(std::span<char> to) {
    if (!has_input(1)) throw damaged_gzip(path_);
    const auto room = static_cast<uInt>(std::min<std::size_t>(to.size(), 1 << 30));
    stream_.next_out = reinterpret_cast<Bytef*>(to.data());
    stream_.avail_out = room;
    const int status = inflate(&stream_, Z_BLOCK);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      throw damaged_gzip(path_);
    const std::size_t made = room - stream_.avail_out;
    offset += made;
    if (status == Z_STREAM_END) begin_member();
    return made;
  }

  [[nodiscard]] std::uint64_t packed_offset() const { return packed_offset_ - stream_.avail_in; }
  [[nodiscard]] bool is_between_blocks() const { return (stream_.data_type & 192) == 128; }
  [[nodiscard]] Place place() {
    GzipWindow window{};
    uInt length = 0;
    inflateGetDictionary(&stream_, window.data(), &length);
    Place here{offset, packed_offset(), stream_.data_type & 7,
               std::vector<std::uint8_t>(compressBound(length))};
    uLongf packed = here.window.size();
    compress2(here.window.data(), &packed, window.data(), length, Z_BEST_SPEED);
    here.window.resize(packed);
    return here;
  }

  std::uint64_t offset;
  bool has_ended = false;

 private:
  bool has_input(uInt count) {
    if (stream_.avail_in >= count) return true;
    std::copy_n(stream_.next_in, stream_.avail_in, input_.begin());
    file_.read(reinterpret_cast<char*>(&input_.at(stream_.avail_in)),
               static_cast<std::streamsize>(input_.size() - stream_.avail_in));
    if (file_.bad() || !file_.is_open())
      throw InputError(fmt::format("cannot read {}: {}", path_, std::strerror(errno)));
    packed_offset_ += file_.gcount();
    stream_.next_in = input_.data();
    stream_.avail_in += static_cast<uInt>(file_.gcount());
    return stream_.avail_in >= count;
  }

  void begin_member() {
    const uInt unread = std::exchange(is_raw_, false) ? trailer_bytes : 0;
    has_ended = !has_input(unread + 2) || stream_.next_in[unread] != 0x1f ||
                stream_.next_in[unread + 1] != 0x8b;
    stream_.data_type = 0;
    if (has_ended) return;
    stream_.next_in += unread;
    stream_.avail_in -= unread;
    inflateReset2(&stream_, gzip_member);
  }

  std::string path_;
  std::ifstream file_;
  bool is_raw_;
  z_stream stream_{};
  std::array<Bytef, 1 << 16> input_{};
  std::uint64_t packed_offset_ = 0;  // of the end of the input
};

// Each place is four words and its window. The last has only the file's size.
std::string GzipIndex::build(const std::string& path, std::uint64_t spacing,
                             const std::function<void()>& poll) {
  Inflater inflater(path, nullptr);
  std::string built;
  const auto append = [&](const Place& place) {
    const PlaceWords words{place.offset, place.packed_offset,
                           static_cast<std::uint64_t>(place.bits), place.window.size()};
    built.append(reinterpret_cast<const char*>(words.data()), sizeof words);
    built.append(place.window.begin(), place.window.end());
  };
  std::vector<char> ignored(1 << 18);
  for (std::uint64_t next = spacing; !inflater.has_ended; poll()) {
    inflater.inflate_into(ignored);
    if (inflater.packed_offset() < next || !inflater.is_between_blocks()) continue;
    append(inflater.place());
    next = inflater.packed_offset() + spacing;
  }
  append({inflater.offset, 0, 0, {}});
  return built;
}

GzipIndex::GzipIndex(std::string path, const std::string& built) : path_(std::move(path)) {
  for (const char* next = built.data(); next < built.data() + built.size();) {
    PlaceWords words{};
    std::memcpy(words.data(), next, sizeof words);
    const char* window = next + sizeof words;
    next = window + words[3];
    places_.push_back({words[0], words[1], static_cast<int>(words[2]), {window, next}});
  }
  size_ = places_.back().offset;
  places_.pop_back();
}

GzipIndex::~GzipIndex() = default;

std::size_t GzipIndex::read(std::uint64_t offset, std::span<char> to) {
  if (offset >= size_) return 0;
  to = to.first(std::min<std::uint64_t>(to.size(), size_ - offset));
  const auto after = std::ranges::upper_bound(places_, offset, {}, &Place::offset);
  const Place* place = after == places_.begin() ? nullptr : &after[-1];
  if (!inflater_ || inflater_->offset > offset ||
      (place != nullptr && inflater_->offset < place->offset))
    inflater_ = std::make_unique<Inflater>(path_, place);
  std::vector<char> skipped(std::min<std::uint64_t>(offset - inflater_->offset, 1 << 18));
  while (inflater_->offset < offset + to.size()) {
    if (inflater_->has_ended) throw damaged_gzip(path_);
    const std::uint64_t at = inflater_->offset;
    inflater_->inflate_into(at < offset
                                ? std::span(skipped).first(std::min(skipped.size(), offset - at))
                                : to.subspan(at - offset));
  }
  return to.size();
}

}  // namespace tessera::datasets
