# One library for each folder. A folder may use only those above it here.
function(trigfarm_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  get_filename_component(name ${folder} NAME)
  add_library(trigfarm_${name} STATIC ${sources})
  target_include_directories(trigfarm_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(trigfarm_${name} PUBLIC ${ARGN})
endfunction()

trigfarm_library(common fmt::fmt Boost::headers OpenSSL::Crypto PkgConfig::isal Threads::Threads ZLIB::ZLIB)
trigfarm_library(conditions trigfarm_common SQLiteCpp)
trigfarm_library(readout trigfarm_common)
trigfarm_library(net trigfarm_common cppzmq)
trigfarm_library(results trigfarm_net nlohmann_json::nlohmann_json)
trigfarm_library(reco trigfarm_conditions trigfarm_readout trigfarm_results)
trigfarm_library(engine trigfarm_reco)

if(TRIGFARM_HAS_CUDA)
  add_library(trigfarm_gpu STATIC gpu/backend.cpp gpu/kernels.cu gpu/processor.cpp)
  target_link_libraries(trigfarm_gpu PUBLIC trigfarm_engine CUDA::cudart_static)
else()
  add_library(trigfarm_gpu STATIC gpu/no_cuda.cpp)
  target_link_libraries(trigfarm_gpu PUBLIC trigfarm_engine)
endif()

trigfarm_library(emulator trigfarm_reco trigfarm_net spdlog::spdlog)

trigfarm_library(monitoring trigfarm_engine PkgConfig::prometheus)
foreach(kind html js)
  file(READ monitoring/status_page.${kind} status_page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS monitoring/status_page.${kind})
endforeach()
configure_file(monitoring/page.cpp.in page.cpp @ONLY)
target_sources(trigfarm_monitoring PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)

trigfarm_library(daemon trigfarm_monitoring spdlog::spdlog tomlplusplus::tomlplusplus)
trigfarm_library(recording trigfarm_readout trigfarm_results spdlog::spdlog)

file(GLOB program_sources CONFIGURE_DEPENDS cli/*.cpp ${PROJECT_SOURCE_DIR}/bench/*.cpp)
add_executable(trigfarm ${program_sources})
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_DEFINITIONS TRIGFARM_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O1)
target_link_libraries(trigfarm PRIVATE trigfarm_daemon trigfarm_emulator trigfarm_gpu trigfarm_recording CLI11::CLI11 ${SYSTEMD_LIBRARY})

# The library for downstream programs: the same code that `record` reads results with.
foreach(part common net results)
  set_target_properties(trigfarm_${part} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()
add_library(trigfarm_client SHARED reco/strips/clusters.cpp)
target_link_libraries(trigfarm_client PRIVATE trigfarm_results)
target_link_options(trigfarm_client PRIVATE "LINKER:--whole-archive,$<TARGET_FILE:trigfarm_results>,$<TARGET_FILE:trigfarm_net>,--no-whole-archive")
target_compile_features(trigfarm_client INTERFACE cxx_std_20)
set_target_properties(trigfarm_client PROPERTIES OUTPUT_NAME trigfarm EXPORT_NAME trigfarm VERSION ${PROJECT_VERSION} SOVERSION 0)

# The example is built here too, so that it keeps compiling and is linted.
file(CONFIGURE OUTPUT include/trigfarm/trigfarm.hpp CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/trigfarm.hpp\"\n")
add_library(trigfarm_example OBJECT ${PROJECT_SOURCE_DIR}/examples/count_clusters/main.cpp)
target_include_directories(trigfarm_example PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
