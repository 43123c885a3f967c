// Four pictures appear, and then a word names one of them. Do people look at a related picture on the way?

import { createSession } from "./rtgaze/rtgaze.js";
import { Calibration, Consent, Finish, RtgazeExtension, Seating, Validation, measureScreen } from "./rtgaze/jspsych.js";

const QUICK = false; // true shortens the calibration, for trying the study out
const AREAS = ["top_left", "top_right", "bottom_left", "bottom_right"];
// The pictures are in the order of AREAS. `target` and `competitor` name the areas that have those roles.
const TRIALS = [
  { word: "sun", condition: "related", target: "top_left", competitor: "bottom_right", pictures: ["sun", "fish", "tree", "moon"] },
  { word: "fish", condition: "unrelated", target: "top_right", competitor: "bottom_left", pictures: ["house", "fish", "moon", "tree"] },
  { word: "boat", condition: "related", target: "bottom_left", competitor: "top_left", pictures: ["fish", "sun", "boat", "house"] },
  { word: "moon", condition: "unrelated", target: "bottom_right", competitor: "top_right", pictures: ["tree", "boat", "house", "moon"] },
  { word: "moon", condition: "related", target: "top_right", competitor: "top_left", pictures: ["sun", "moon", "house", "boat"] },
  { word: "boat", condition: "unrelated", target: "top_left", competitor: "bottom_left", pictures: ["boat", "tree", "sun", "house"] },
  { word: "fish", condition: "related", target: "bottom_right", competitor: "top_right", pictures: ["moon", "boat", "tree", "fish"] },
  { word: "sun", condition: "unrelated", target: "bottom_left", competitor: "bottom_right", pictures: ["house", "tree", "sun", "fish"] },
];

const session = await createSession();
const jsPsych = initJsPsych({ extensions: [{ type: RtgazeExtension, params: { session } }] });
const consentForm = await (await fetch("consent.html")).text();

const value = (name) => jsPsych.evaluateTimelineVariable(name);
const file = (picture) => `pictures/${picture}.png`;
const pictures = () => AREAS.map((area, i) => `<img class="picture" data-area="${area}" src="${file(value("pictures")[i])}">`).join("");

const cross = {
  stimulus: '<div id="cross" class="centre"></div>',
  trial_duration: 800,
  extensions: [{ type: RtgazeExtension, params: { cross: "#cross" } }],
};
const variables = () => ({ item: value("word"), condition: value("condition"), target: value("target"), competitor: value("competitor") });
const preview = {
  stimulus: pictures,
  trial_duration: 1000,
  extensions: [{ type: RtgazeExtension, params: { start: variables } }],
};
const word = {
  stimulus: () => `${pictures()}<div id="word" class="centre">${value("word")}</div>`,
  trial_duration: 2000,
  extensions: [{ type: RtgazeExtension, params: { marker: "word", end: true } }],
};

jsPsych.run([
  { type: jsPsychPreload, images: TRIALS.flatMap((trial) => trial.pictures.map(file)) },
  { type: Consent, html: consentForm },
  { type: Seating },
  measureScreen(session),
  { type: Calibration, quick: QUICK },
  { type: Validation, quick: QUICK },
  {
    type: jsPsychHtmlKeyboardResponse,
    stimulus: "<p>Look at the cross. When a word appears, look at the picture that it names.</p><p>Press Space to begin.</p>",
    choices: [" "],
  },
  {
    type: jsPsychHtmlKeyboardResponse,
    choices: "NO_KEYS",
    timeline: [cross, preview, word],
    timeline_variables: TRIALS,
    randomize_order: true,
  },
  { type: Finish },
  { type: jsPsychHtmlKeyboardResponse, stimulus: '<p id="thanks">Thank you! You can close this tab.</p>', choices: "NO_KEYS" },
]);
