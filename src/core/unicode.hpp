// Text in the forms that it is compared in. Text that is not UTF-8 is returned as it is.
#pragma once

#include <string>
#include <string_view>

namespace tessera {

// Unicode's normalisation form C, in which a letter and its accent are one character.
std::string normalized(std::string_view text);
// The same, without differences of case.
std::string case_folded(std::string_view text);
// Form D, in which a letter and its accent are two characters.
std::string decomposed(std::string_view text);

std::string to_utf8(std::u32string_view letters);

bool is_utf8(std::string_view text);
std::size_t count_characters(std::string_view text);
// The bytes of the currency sign that the text starts with, or 0 if it starts with none.
std::size_t currency_sign_size(std::string_view text);

}  // namespace tessera
