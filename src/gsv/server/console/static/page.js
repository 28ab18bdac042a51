import "./model-lists.js";
import { followPage } from "./live.js";
import { completeWhenSeen } from "./long-answers.js";

followPage();
completeWhenSeen(document);
