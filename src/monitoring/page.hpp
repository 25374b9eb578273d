#pragma once

#include <string_view>

namespace trigfarm {

// The build makes these from status_page.html and status_page.js.
extern const std::string_view status_page_html;
extern const std::string_view status_page_js;

}  // namespace trigfarm
