#include "core/words.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "core/unicode.hpp"

namespace tessera {

// A character that Unicode has not yet assigned counts as a letter.
CharacterKind kind_of(char32_t character) {
  const auto is_within = [&](char32_t first, char32_t last) {
    return character >= first && character <= last;
  };
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  if (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CF)
    return CharacterKind::space;
  const bool is_sign = category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_SO;
  return is_sign || is_within(0x2e80, 0x9fff) || is_within(0xf900, 0xfaff) ||
                 is_within(0x20000, 0x3ffff)
             ? CharacterKind::single
             : CharacterKind::letter;
}

std::u32string folded_character(char32_t character) {
  if (character < 0x80)
    return {character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character};
  std::array<utf8proc_int32_t, 16> made{};
  const utf8proc_ssize_t size = utf8proc_decompose_char(
      static_cast<utf8proc_int32_t>(character), made.data(), made.size(),
      static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE), nullptr);
  return {made.begin(), made.begin() + std::clamp<utf8proc_ssize_t>(size, 0, made.size())};
}

std::u32string characters_in(std::string_view text) {
  std::u32string all;
  for (utf8proc_int32_t character = 0; !text.empty();) {
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
    if (size > 0) all.push_back(static_cast<char32_t>(character));
    text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  }
  return all;
}

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words;
  CharacterKind before = CharacterKind::space;
  const auto take = [&](char32_t character) {
    const CharacterKind kind = kind_of(character);
    if (kind == CharacterKind::single || (kind == CharacterKind::letter && before != kind))
      words.emplace_back();
    before = kind;
    if (kind == CharacterKind::space) return;
    character < 0x80 ? words.back() += static_cast<char>(character)
                     : words.back() += to_utf8({&character, 1});
  };
  for (const char32_t given : characters_in(text))
    std::ranges::for_each(folded_character(given), take);
  return words;
}

}  // namespace tessera
