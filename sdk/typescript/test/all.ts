/** The tests that need no platform, in one process. */

import './a2a.js';
import './fixtures.js';
import './testing.js';
import './tool-loop.js';
