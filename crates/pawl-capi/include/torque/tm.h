#ifndef PAWL_TORQUE
#define PAWL_TORQUE
#endif
#include "../tm.h"
