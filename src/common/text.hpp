#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trigfarm {

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

/// Text from a file or a peer, made fit for a message: in quotes, cut short, control characters escaped.
std::string quote(std::string_view text);

std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// The candidate that the fewest edits turn `word` into.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace trigfarm
