/* cmocka, with the headers that it needs before it. */
#ifndef OSC_TESTS_UNIT_H
#define OSC_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#endif
