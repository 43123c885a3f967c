// The five tasks of Saxena et al. (2023): fixation, zones, free viewing, smooth pursuit and blinks.

import { createSession } from "./rtgaze/rtgaze.js";
import { Battery, Calibration, Consent, Finish, RtgazeExtension, Seating, Validation, measureScreen } from "./rtgaze/jspsych.js";

const QUICK = false; // true shortens the first calibration, for trying the study out

const session = await createSession({ task: "battery" });
const jsPsych = initJsPsych({ extensions: [{ type: RtgazeExtension, params: { session } }] });
const consentForm = await (await fetch("consent.html")).text();

jsPsych.run([
  { type: Consent, html: consentForm },
  { type: jsPsychHtmlButtonResponse, stimulus: "<p>One task plays beeps. Please turn your sound on.</p>", choices: ["Continue"] },
  { type: Seating },
  measureScreen(session, { forBattery: true }),
  { type: Calibration, quick: QUICK },
  { type: Validation, quick: QUICK },
  { type: Battery },
  { type: Finish },
  { type: jsPsychHtmlKeyboardResponse, stimulus: '<p id="thanks">Thank you! You can close this tab.</p>', choices: "NO_KEYS" },
]);
