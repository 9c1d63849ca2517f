# Checks the licences, and sets the glibc version that the .deb depends on. cpack reads this after the build.
if(CPACK_SHAKEDOWN_MISSING_NOTICES)
  message(FATAL_ERROR "A package must include the licences of the libraries in the binary. Build it on Debian or "
    "Ubuntu, where these files exist: ${CPACK_SHAKEDOWN_MISSING_NOTICES}")
endif()

file(STRINGS ${CPACK_SHAKEDOWN_BINARY} versions REGEX "^GLIBC_2\\.[0-9]+$")
list(SORT versions COMPARE NATURAL)
list(POP_BACK versions newest)
string(REPLACE GLIBC_ "" glibc ${newest})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${glibc})")
if(glibc VERSION_GREATER 2.34)
  message(WARNING "This binary needs glibc ${glibc}. One that is built on Debian 12 runs on 2.34.")
endif()
