# The shared library, and what `cmake --install` puts in place.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(shared SHARED $<TARGET_OBJECTS:libopscope>)
add_dependencies(shared libopscope)
set_target_properties(shared PROPERTIES OUTPUT_NAME opscope EXPORT_NAME opscope VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(shared PRIVATE $<TARGET_PROPERTY:libopscope,LINK_LIBRARIES>)
target_link_options(shared PRIVATE LINKER:--no-undefined)

install(TARGETS opscope)
install(TARGETS shared EXPORT opscope)
install(DIRECTORY include/opscope TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

# Licences of the libraries inside the web page.
file(GLOB page_licences CONFIGURE_DEPENDS web/dist/licences.txt)
install(FILES ${page_licences} DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME page-licences.txt)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/opscope)
write_basic_package_version_file(opscope-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT opscope NAMESPACE opscope:: FILE opscope-config.cmake DESTINATION ${cmake_folder})
install(FILES ${PROJECT_BINARY_DIR}/opscope-config-version.cmake DESTINATION ${cmake_folder})

# Its paths are relative to itself, so that `cmake --install --prefix` works.
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/opscope.pc.in opscope.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/opscope.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# No linker sees the libraries that are loaded on first need, so the wheel and the .deb learn of them from this list.
get_property(loaded_libraries GLOBAL PROPERTY OPSCOPE_LOADED_LIBRARIES)
list(JOIN loaded_libraries "\n" lines)
file(WRITE ${PROJECT_BINARY_DIR}/loaded-libraries.txt "${lines}\n")

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  include(cmake/generated.cmake)
else()
  message(WARNING "Without Python 3.10 or later there is no man page, shell completion or Python package")
endif()
include(cmake/deb.cmake)
