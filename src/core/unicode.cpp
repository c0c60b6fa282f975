#include "core/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace tessera {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::string mapped(std::string_view text, int options) {
  utf8proc_uint8_t* made = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(bytes_of(text), std::ssize(text), &made,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | options));
  const std::unique_ptr<void, void (*)(void*)> owner(made, std::free);
  return size < 0 ? std::string(text) : std::string(made, made + size);
}

}  // namespace

std::string normalized(std::string_view text) { return mapped(text, UTF8PROC_COMPOSE); }

std::string decomposed(std::string_view text) { return mapped(text, UTF8PROC_DECOMPOSE); }

std::string case_folded(std::string_view text) {
  return mapped(text, UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
}

std::string to_utf8(std::u32string_view letters) {
  std::string text(4 * letters.size(), '\0');
  auto* const first = reinterpret_cast<utf8proc_uint8_t*>(text.data());
  std::size_t size = 0;
  for (const char32_t letter : letters)
    size += utf8proc_encode_char(static_cast<utf8proc_int32_t>(letter), first + size);
  return text.substr(0, size);
}

bool is_utf8(std::string_view text) {
  for (utf8proc_int32_t character = 0; !text.empty();) {
    const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &character);
    if (size < 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return byte >> 6U != 2; });
}

std::size_t currency_sign_size(std::string_view text) {
  utf8proc_int32_t character = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &character);
  return size > 0 && utf8proc_category(character) == UTF8PROC_CATEGORY_SC ? size : 0;
}

}  // namespace tessera
